"""What can be told from a checkpoint's template without loading it, as cached replies need."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

from drivetrust._errors import UserError
from drivetrust._schema import suggestion
from drivetrust._scoring import has_marker, leaves_reasoning_open

if TYPE_CHECKING:
    from drivetrust._models.hf._spec import HfSpec

_FILES = ("chat_template.jinja", "chat_template.json", "processor_config.json")
_NOT_OPTIONS = {"messages", "add_generation_prompt", "raise_exception", "strftime_now"}


def template_opens_reasoning(spec: "HfSpec") -> bool:
    """Whether every reply starts inside reasoning, as when the prompt ends in `<think>`."""
    if spec.template:
        return leaves_reasoning_open(spec.template)
    template = spec.chat_template()
    # Most templates have no marker, and a cached run should not wait for transformers then.
    if not has_marker(template):
        return False
    from transformers.utils.chat_template_utils import render_jinja_template

    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Is it red?"}]}
    options = {"bos_token": "", "eos_token": "", **spec.chat_template_kwargs}
    [prompt], _ = render_jinja_template(
        [[turn]], chat_template=template, add_generation_prompt=True, **options
    )
    return leaves_reasoning_open(prompt)


def require_known_template_options(spec: "HfSpec", template: str | dict[str, str] | None) -> None:
    """A template ignores an option that it does not read, which would silently change the study."""
    if not spec.chat_template_kwargs:
        return
    known = _variables(
        template.get("default", "") if isinstance(template, dict) else template or ""
    )
    for option in sorted(spec.chat_template_kwargs.keys() - known):
        remedy = suggestion(option, known, otherwise="remove it from `chat_template_kwargs`.")
        raise UserError(f"{spec.label}: its chat template has no option {option!r}; {remedy}")


def _variables(template: str) -> set[str]:
    import jinja2.meta

    # transformers' own tag, which only marks the assistant's words.
    plain = re.sub(r"\{%[-+]?\s*(end)?generation\s*[-+]?%\}", "", template)
    try:
        parsed = jinja2.Environment(extensions=["jinja2.ext.loopcontrols"]).parse(plain)
        return jinja2.meta.find_undeclared_variables(parsed) - _NOT_OPTIONS
    except jinja2.TemplateSyntaxError as error:
        raise UserError(f"The chat template is not valid Jinja ({error}); correct it.") from None


def saved_template(spec: "HfSpec") -> str:
    """Empty if the checkpoint has no chat template, or if that has not been downloaded yet."""
    from huggingface_hub import try_to_load_from_cache

    source, revision = spec.processor_source()
    for name in _FILES:
        found = (
            try_to_load_from_cache(source, name, revision=revision)
            if revision
            else Path(source, name)
        )
        if isinstance(found, str | Path) and Path(found).is_file():
            text = Path(found).read_text(encoding="utf-8")
            if template := json.loads(text).get("chat_template") if ".json" in name else text:
                return str(template)
    return ""
