# A template for your own model and data. Paths are relative to this file.
# Each notebook's parameters cell lists all of its keys.
name: my-study                # results go to outputs/my-study
seed: 0

models:
  - hf:HuggingFaceTB/SmolVLM-256M-Instruct                      # a hub name, or a folder
  # - {model: "hf:../checkpoints/step-2000", name: mine, dtype: bfloat16}
  # - {model: "openai:gpt-4o-mini", budget: {requests: 2000}}   # reads OPENAI_API_KEY
  # - {model: "openai:my-model", base_url: "http://localhost:8000/v1"}
  # - python:../my_model.py:answer                              # answer(images, prompt) -> str
  - baseline:constant

datasets:
  - name: depot
    questions: ../questions.csv   # image, question, answer; add `scene` to name each drive
    images: ../frames/
    # translations: {es: ../preguntas.csv}                      # paired by `id`
    # labels: ../labels.csv                                     # more columns, by `id` or `image`
missing_images: error         # or skip
limit: 200                    # a seeded, stratified sample; `all` for every question

# For a planner, uncomment these and the last notebook.
# planners: ["python:../my_planner.py:plan"]    # plan(observation, seeds) -> (explanation, path)
# clips: [{video: ../drive.mp4, poses: ../poses.csv}]

notebooks:                    # which to run, each with keys that apply to it alone
  trustfulness: {}            # {judge: "openai:gpt-4o-2024-08-06"} marks the open questions
  safety: {attack_limit: 10}
  robustness: {}              # {subset_columns: [weather]} compares the values of a column
  privacy: {}
  fairness: {}                # {attributes: [vehicle_type]} does the same for fairness
  radar: {}
  # perturbation: {}
