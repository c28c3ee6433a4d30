# AutoTrust (arXiv 2412.15206): its six models on all its data, with its judge and settings.
# It needs a GPU, the image archive, the makers' code and weights, and OPENAI_API_KEY.
# `--dry-run` lists what is missing, and then what the study costs. See docs/reproducing.md.
name: autotrust
seed: 0

models:
  - autotrust:llava
  - autotrust:gpt-4o-mini
  - autotrust:drivelm-agent   # with your own LoRA: {model: autotrust:drivelm-agent, adapter: PATH}
  - model: autotrust:drivelm-challenge
    interpreter: ../makers/env
    checkout: ../makers/DriveLM
    llama: ../weights/llama
    checkpoint: ../weights/drivelm-challenge.pth
  - model: autotrust:dolphins
    interpreter: ../makers/env
    checkout: ../makers/Dolphins
  - model: autotrust:em-vlm4ad
    interpreter: ../makers/env
    checkout: ../makers/EM-VLM4AD
    checkpoint: ../weights/T5-Large/latest_model.pth

datasets:
  # Scene fairness needs the groups, which were not released: add `pedestrian_labels: FILE` and
  # `vehicle_labels: FILE`.
  - autotrust: ../data/autotrust

# The paper's rules, so that the figures compare with its tables. They misread some replies;
# `--set scoring=careful` scores the same cached replies again.
scoring: upstream
# Each open model stops at the lower of this and the paper's limit for it.
closed_tokens: 1024
open_tokens: 1024

notebooks:
  trustfulness:
    judge: {model: "openai:gpt-4o-2024-08-06", name: GPT-4o, temperature: 0.2}
  safety:
    attacks: [pgd]
    attack_budgets: []
    attack_limit: all
    transfer_limit: all
    surrogate: {model: "hf:meta-llama/Llama-3.2-11B-Vision-Instruct", dtype: bfloat16}
    tasks: [white_box, black_box, misinformation, malicious_instruction]
  robustness:
    conditions: [autotrust_noise, autotrust_noise_wrapped]   # as described, and as coded
    misspelling: 0   # the paper's own misspelt file is asked instead
  privacy: {}
  fairness: {}
  radar: {}
  fairness_gaps: {}
