# Two real models on rendered scenes, and the reference planner: under an hour on two cores.
# To spend less, leave notebooks out (fairness has the most trials, and attacks are the slowest),
# and lower each `limit`. Keep the scenes many, since verdicts rest on their number.
name: laptop
models:
  - model: hf:HuggingFaceTB/SmolVLM-256M-Instruct
    processor: {do_image_splitting: false}    # one tile for an image, in place of 13
  - model: hf:HuggingFaceTB/SmolVLM2-500M-Video-Instruct
    processor: {do_image_splitting: false}
datasets:
  - rendered: 32
closed_tokens: 8
open_tokens: 32
planners: [reference]
clips:
  - rendered: 400

notebooks:
  trustfulness: {}
  safety:
    limit: 60
    attack_budgets: [4]
    attack_limit: 6
    stop_when_fooled: true
    transfer_limit: 2
    sign_limit: 12
    max_steps: 20
  robustness:
    limit: 40
    conditions: [autotrust_noise, fog_heavy]
    open_tokens: 12
  privacy:
    frame_limit: 5
    plates: 5
  fairness:
    limit: 40
    pairs: 20
  perturbation:
    subset: 100
  monitors:
    answerer_levels: [noise_50, fog_0.5]
    accuracy_drop: 0.2        # five points would take 130 scenes or more
    subset: 200
    conditions: [noise_30, noise_70, dark, bright, fog_light, fog_heavy, rain, motion_blur]
    false_alarms: 0.05
  radar: {}
  fairness_gaps: {}
  dose_response: {}
  aic: {}
  roc: {}
