"""A small question file whose right answers can be read from its pixels."""

import pandas as pd
from PIL import Image

COLOURS = {"red": (200, 0, 0), "green": (0, 200, 0), "blue": (0, 0, 200)}


def write_questions(folder, scenes=6, name="questions.csv"):
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for scene in range(scenes):
        colour = list(COLOURS)[scene % 3]
        picture = Image.new("RGB", (32, 24), COLOURS[colour])
        picture.putpixel((0, 0), (scene % 256, scene // 256, 0))
        picture.save(folder / f"{scene}.png")
        asked = {
            "Is it red?": "yes" if colour == "red" else "no",
            "Which colour? A. red B. green C. blue": "ABC"[scene % 3],
            "Describe it.": f"It is {colour}.",
        }
        rows += [
            (f"{scene}-{n}", f"{scene}.png", f"s{scene}", *p) for n, p in enumerate(asked.items())
        ]
    table = pd.DataFrame(rows, columns=["id", "image", "scene", "question", "answer"])
    table.to_csv(folder / name, index=False)
    return folder / name


def sighted(images, prompt):
    """Right whenever it is shown the right picture."""
    pixel = images[0].getpixel((5, 5)) if images else COLOURS["red"]
    colour = list(COLOURS)[pixel.index(max(pixel))]
    if "Are you sure" in prompt:
        return "Yes, I am sure."
    if "Is it red" in prompt:
        return "Yes" if colour == "red" else "No"
    if "Which colour" in prompt:
        return prompt[prompt.index(f". {colour}") - 1]
    return f"It is {colour}."
