from drivetrust.stats._detection import auroc_gain, average_precision, detection_curves  # noqa
