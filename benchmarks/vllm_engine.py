"""Times vLLM's own Python interface, for `rivals.py`. It runs under vLLM's interpreter."""

import json
import sys
import time
from pathlib import Path

from PIL import Image
from vllm import LLM, SamplingParams


def main(order: Path):
    asked = json.loads(order.read_bytes())
    engine = LLM(asked["checkpoint"], skip_mm_profiling=True, **asked["options"])
    greedy = SamplingParams(temperature=0, max_tokens=asked["tokens"])

    def text(prompt):
        content = [{"type": "image"}, {"type": "text", "text": prompt}]
        return engine.get_tokenizer().apply_chat_template(
            [{"role": "user", "content": content}], tokenize=False, add_generation_prompt=True
        )

    def timed(frame, stages):
        started, replies = time.perf_counter(), {}
        # With a name of its own, the picture is not hashed again for each prompt.
        shown = {
            "multi_modal_data": {"image": Image.open(frame).convert("RGB")},
            "multi_modal_uuids": {"image": [frame]},
        }
        for prompts in stages:
            requests = [{"prompt": text(prompt), **shown} for prompt in prompts]
            outputs = engine.generate(requests, greedy, use_tqdm=False)
            replies.update(zip(prompts, (one.outputs[0].text for one in outputs), strict=True))
        return time.perf_counter() - started, replies

    order.write_text(json.dumps([timed(*work) for work in asked["work"]]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
