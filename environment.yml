# conda env create -f environment.yml && conda activate drivetrust && pip install --no-deps -e .
name: drivetrust
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - accelerate>=1.1
  - charset-normalizer>=3.4
  - filelock>=3.13
  - huggingface_hub>=1.5
  - inflection>=0.5.1
  - ipykernel>=6.29.5
  - ipython>=8.20
  - ipywidgets>=8.1
  - jinja2>=3.1
  - jupyter_client>=8.6
  - jupyterlab>=4.2
  - matplotlib-base>=3.10
  - num2words>=0.5.14
  - numpy>=2.0
  - openai>=2.0
  - openpyxl>=3.1
  - pandas>=2.2.2
  - papermill>=2.6
  - pillow>=11.0
  - platformdirs>=4.0
  - psutil>=6.0
  - py-opencv>=4.10=headless*
  - pyarrow>=17
  - pydantic>=2.9
  - pytorch>=2.7
  - pyyaml>=6.0
  - requests>=2.31
  - safetensors>=0.4.3
  - scikit-learn>=1.5
  - scipy>=1.14
  - seaborn>=0.13.2
  - statsmodels>=0.14.4
  - torchvision>=0.22
  - tqdm>=4.66
  - transformers>=5.10.1,<6
  - typer>=0.16
  # Optional: LoRA adapters, and several workers.
  - peft>=0.18
  - ray-core>=2.50
