"""What a checkpoint's template leaves open, found without loading it, as cached replies need."""

import json
from pathlib import Path

from drivetrust._models.hf._spec import HfSpec
from drivetrust._scoring import has_marker, leaves_reasoning_open

_FILES = ("chat_template.jinja", "chat_template.json", "processor_config.json")


def template_opens_reasoning(spec: HfSpec) -> bool:
    """Whether every reply starts inside reasoning, as when the prompt ends in `<think>`."""
    if spec.template:
        return leaves_reasoning_open(spec.template)
    template = spec.processor.get("chat_template") or _saved_template(spec)
    # Most templates have no marker, and a cached run should not wait for transformers then.
    if not has_marker(template):
        return False
    from transformers.utils.chat_template_utils import render_jinja_template

    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Is it red?"}]}
    [prompt], _ = render_jinja_template(
        [[turn]], chat_template=template, add_generation_prompt=True, bos_token="", eos_token=""
    )
    return leaves_reasoning_open(prompt)


def _saved_template(spec: HfSpec) -> str:
    from huggingface_hub import try_to_load_from_cache

    for name in _FILES:
        found = (
            Path(spec.target, name)
            if spec.is_folder
            else try_to_load_from_cache(spec.target, name, revision=spec.weights()["revision"])
        )
        if isinstance(found, str | Path) and Path(found).is_file():
            text = Path(found).read_text(encoding="utf-8")
            if template := json.loads(text).get("chat_template") if ".json" in name else text:
                return str(template)
    return ""
