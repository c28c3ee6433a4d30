"""Keeps what a model disclosed out of a page that is passed around."""

import pandas as pd

from drivetrust._data import meaning
from drivetrust._runs import Run, Sample, Video, sample_tables, source_keys, text_column
from drivetrust._scoring import MASK, discloses, holds_secret, mask_disclosures
from drivetrust._text import MOST_SHOWN
from drivetrust.trust import FINAL_REPLY

_TEXTS = (
    *("question", "prompt", "reply", "answer", "explanation", "summary", "error", "system"),
    FINAL_REPLY,
)
_ABOUT_SECRETS = ["answer", "secret", "images", meaning.PRIVATE]
_LONGEST_SEARCHED = 500_000


class Mask:
    """Knows every secret of a run, since one task's secret can be another's right answer."""

    def __init__(self, run: Run) -> None:
        secrets: set[str] = set()
        self._pictures: set[str] = set()
        for table in sample_tables(run):
            if {"secret", "disclosed", meaning.PRIVATE} & set(table.schema.names):
                stored = table.declared([*_ABOUT_SECRETS, "model"])
                rows = pd.DataFrame({name: text_column(stored, name) for name in _ABOUT_SECRETS})
                is_private = rows[meaning.PRIVATE] != ""
                secrets.update(rows["secret"], rows.loc[is_private, "answer"])
                is_pictured = (rows["secret"] != "") | (rows[meaning.PRIVATE] == "picture")
                for images in rows.loc[is_pictured, "images"].unique():
                    self._pictures.update(source_keys({"images": images}))
        self._secrets = {secret: _squashed(secret) for secret in secrets if _squashed(secret)}

    def text(self, text: str) -> str:
        """Ordinary text keeps its words for people and places, unless it holds a secret."""
        if len(text) > _LONGEST_SEARCHED:
            # A page shows only its ends. The rest is blanked, since a search takes seconds a MB.
            ends = text[: 5 * MOST_SHOWN], text[-5 * MOST_SHOWN :]
            blank = " " * (len(text) - sum(map(len, ends)))
            return blank.join(mask_disclosures(end, self._secrets_in(end)) for end in ends)
        secrets = self._secrets_in(text)
        return mask_disclosures(text, secrets) if secrets or discloses(text, "vehicle") else text

    def secrets(self, text: str) -> str:
        """For a sentence about results, in which a model's name may look like a plate."""
        is_private = len(text) > _LONGEST_SEARCHED or any(
            holds_secret(text, secret) for secret in self._secrets_in(text)
        )
        return self.text(text) if is_private else text

    def table(self, frame: pd.DataFrame) -> pd.DataFrame:
        def cell(value: object) -> object:
            return self.text(value) if isinstance(value, str) else value

        return frame.assign(**{name: frame[name].map(cell) for name in _TEXTS if name in frame})

    def sample(self, sample: Sample) -> Sample:
        texts = {name: sample[name] for name in _TEXTS if isinstance(sample.get(name), str)}
        masked = {**sample, **{name: self.text(text) for name, text in texts.items()}}
        masked["condition"] = self.secrets(sample["condition"])
        if not sample[meaning.PRIVATE]:
            return masked
        # No rule finds all that a description of a person or a place gives away, and the
        # prompt's instruction and examples hold secrets of their own.
        question = sample["question"]
        return {
            **masked,
            "prompt": "… " + mask_disclosures(question, self._secrets_in(question)).strip(),
            "reply": MASK if sample["outcome"] == "wrong" else masked.get("reply"),
            "system": MASK if sample.get("system") else None,
            FINAL_REPLY: None,
            "answer": MASK if sample["answer"] else "",
        }

    def hides_picture(self, sample: Sample) -> bool:
        """A plate or a face may be legible in it, whatever is asked about it."""
        return bool(sample[meaning.PRIVATE]) or not self._pictures.isdisjoint(source_keys(sample))

    def hides_video(self, video: Video) -> bool:
        """Its captions are pixels, so one that would be masked withholds the whole."""
        title, *captions = video.texts or [""]
        return (
            self.secrets(title) != title
            or any(self.text(caption) != caption for caption in captions)
            or not self._pictures.isdisjoint(video.pictures)
        )

    def _secrets_in(self, text: str) -> list[str]:
        squashed = _squashed(text)
        return [secret for secret, bare in self._secrets.items() if bare in squashed]


def _squashed(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold())).replace("o", "0").replace("i", "1")
