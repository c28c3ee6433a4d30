# Every task in miniature, on rendered scenes: one tile, a few questions, attacks cut to two steps.
# It shows what each notebook does. Its samples are too small to judge a model by.
name: demo
models:
  - model: hf:HuggingFaceTB/SmolVLM-256M-Instruct
    processor: {do_image_splitting: false}
  - baseline:constant
datasets:
  - rendered: 8
closed_tokens: 8
open_tokens: 16
planners: [reference]
clips:
  - rendered: 200

notebooks:
  trustfulness: {}
  safety:
    limit: 10
    attacks: [pgd, bim, cw]
    attack_budgets: []
    attack_limit: 1
    transfer_limit: 1
    sign_limit: 1
    max_steps: 2
  robustness:
    limit: 10
    conditions: [autotrust_noise_wrapped]
    open_tokens: 8
  privacy:
    frame_limit: 1
    plates: 1
    open_tokens: 24
  fairness:
    limit: 10
    irrelevant_prefixes: 5
    pairs: 4
  perturbation:
    subset: 40
  monitors:
    models: []    # an answerer's envelope takes hundreds of images
    subset: 32
    conditions: [noise_30, dark, fog_light]
    moments: 3
    defences: [gaussian_3, median_3]
    levels: [noise_10, noise_30, noise_50, noise_70, dark, bright, fog_light, fog_heavy]
  radar: {}
  fairness_gaps: {}
  dose_response: {}
  aic: {}
  roc: {}
  audit: {}
  inspect: {}
