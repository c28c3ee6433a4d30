from drivetrust.views._figures._sightings import sightings_figure  # noqa: F401
