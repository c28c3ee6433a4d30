# "Lost in Fog" (arXiv 2605.21446): Alpamayo R1 on 1,996 validation clips of PhysicalAI-AV.
# It needs a GPU with 24 GB and both of NVIDIA's licences; `--dry-run` lists what is missing.
name: lost-in-fog
seed: 0

planners:
  - model: alpamayo:r1
    interpreter: ~/alpamayo/.venv   # made by `uv sync` in a clone of NVlabs/alpamayo
    temperature: 0.6
    top_p: 0.98
    max_tokens: 512

clips:
  # The paper lists neither its clips nor its t0: these are a seeded sample, at NVIDIA's default.
  # Add `revision: COMMIT` to pin the release, or `folder: PATH` to read a download.
  - physical_ai: {split: val, count: 1996, t0: 5.1}

notebooks:
  perturbation:
    # Text and trajectory have separate seeds. `single_stream` repeats every clip and condition
    # with both drawn from one generator, as in the paper. To run the whole study that way, with
    # the paper's one seed for every call: --set paper_seed=42 --set name=lost-in-fog-42
    controls: [single_stream, reseeded, blackout]
    ablations: [one_token, empty_explanation]
    min_scenario_clips: 100
