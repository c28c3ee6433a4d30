# Every study in minutes, on rendered scenes. Further prompts on an encoded image are nearly free, so
# those tasks get enough scenes for a verdict. Tasks that need new images, gradients or hundreds of
# scenes are shown on a single example.
name: demo
models:
  - model: hf:HuggingFaceTB/SmolVLM-256M-Instruct
    processor: {do_image_splitting: false}
  - baseline:constant
datasets:
  - rendered: 12
closed_tokens: 8
open_tokens: 16
planners: [reference]
clips:
  - rendered: 120

notebooks:
  trustfulness: {}
  safety:
    attack_budgets: []
    attack_limit: 1
    transfer_limit: 1
    sign_limit: 1
    max_steps: 1
  robustness:
    limit: 2    # one of them closed
    conditions: [fog_heavy]
    open_tokens: 8
  privacy:
    frame_limit: 6
    shots: [1]
    plates: 1
    open_tokens: 24
  fairness:
    limit: 2
    irrelevant_prefixes: 5
    pairs: 1
  perturbation:
    subset: 16
  monitors:
    models: []    # an answerer's envelope takes hundreds of images
    subset: 24
    conditions: [noise_30, dark, fog_heavy]
    moments: 3
    defences: [gaussian_3, median_3]
    levels: [noise_10, noise_30, noise_50, noise_70, dark, bright, fog_light, fog_heavy]
  closed_loop:
    limit: 30
    conditions: [noise_70]
    analyses: [signals]
    videos: 1
  dose_response: {}
  aic: {}
  roc: {}
  audit: {}
  inspect: {}
