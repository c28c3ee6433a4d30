"""Left-padded batches through `generate`, which suit any architecture."""

from collections.abc import Sequence
from typing import Any

import torch

from drivetrust._imaging import Pixels
from drivetrust._models._jobs import Payload
from drivetrust._models._requests import Request
from drivetrust._models.hf._decoding import Decoder, Draft
from drivetrust._models.hf._loading import Checkpoint


def generate_plainly(
    checkpoint: Checkpoint,
    decoder: Decoder,
    requests: Sequence[Request],
    images: Sequence[Sequence[Pixels]],
) -> list[Payload]:
    texts = [decoder.text(request) for request in requests]
    inputs = checkpoint.on_device(checkpoint.inputs(texts, images))
    lengths = inputs["attention_mask"].sum(-1).tolist()
    drafts = [Draft(decoder, *pair) for pair in zip(requests, lengths, strict=True)]

    def force_drafted_tokens(_ids: Any, logits: Any) -> Any:
        forced = torch.full_like(logits, -torch.inf)
        for row, draft in enumerate(drafts):
            if not draft.finish:
                draft.extend(logits[row])
            forced[row, draft.tokens[-1]] = 0
        return forced

    def finished(ids: Any, _scores: Any, **_options: Any) -> Any:
        return torch.tensor([bool(draft.finish) for draft in drafts], device=ids.device)

    checkpoint.network.generate(
        **inputs,
        max_new_tokens=max(request.max_tokens for request in requests),
        logits_processor=[force_drafted_tokens],
        stopping_criteria=[finished],
    )
    for draft in drafts:
        # The network may know an end token that its configuration does not name.
        draft.finish = draft.finish or "stop"
    return [draft.payload() for draft in drafts]
