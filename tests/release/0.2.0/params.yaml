name: pinned
models:
  - model: hf:HuggingFaceTB/SmolVLM-256M-Instruct
    revision: d039ab0d4b9311b617e8ffec1d06c8464364aeb3
    dtype: float32
    processor: {do_image_splitting: false}
    system: You drive a car.
  - python:own.py:answer
datasets:
  - {name: rendered, questions: data/questions.csv}
closed_tokens: 8
planners: [python:own.py:plan, python:own.py:Counter]
clips:
  - name: rendered
    frames: data/drive
    fps: 2
    poses: data/poses.csv
    camera: {height: 1.4, fov_deg: 60}
thumbnails: 3
notebooks:
  robustness: {}
  limits: {models: [], conditions: [low_light_6], pair_calls: 0}
  closed_loop: {conditions: [dark], videos: 1}
