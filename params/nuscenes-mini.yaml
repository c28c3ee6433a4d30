# The perturbation study on real frames, with a small vision-language model as the planner.
# Get the data with `drivetrust download nuscenes-mini`, or point `nuscenes` at your own copy.
planners:
  - baseline:constant_velocity
  - model: vlm:hf:HuggingFaceTB/SmolVLM-256M-Instruct
    processor: {do_image_splitting: false}   # one tile
    step: 1                                  # seven speed and curvature pairs for 6.4 s
    explanation_tokens: 48
clips:
  - nuscenes: ../data/nuscenes-mini
limit: 5   # spread over the drive logs; `all` takes every key frame with a past and a future
notebooks:
  perturbation:
    # Clean and the paper's eight only. Remove these lines to add the rest of the study.
    controls: []
    ablations: []
    defences: []
