name: pinned
models:
  - model: hf:HuggingFaceTB/SmolVLM-256M-Instruct
    revision: d039ab0d4b9311b617e8ffec1d06c8464364aeb3
    dtype: float32
    processor: {do_image_splitting: false}
  - python:own.py:answer
datasets:
  - {name: rendered, questions: data/questions.csv}
closed_tokens: 8
planners: [reference, python:own.py:plan]
clips:
  - {name: rendered, frames: data/drive, fps: 2, poses: data/poses.csv}
thumbnails: 3
