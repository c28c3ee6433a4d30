# Both papers' figures and the audit, from their printed numbers. Needs no model and no network.
# To draw your own results beside them, add `runs: [../outputs/NAME]`.
name: published
notebooks: [radar, fairness_gaps, dose_response, aic, roc, audit]
