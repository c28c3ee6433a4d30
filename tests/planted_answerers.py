"""A user's question file whose answers stand in its pixels, and answerers with known faults."""

import csv
from pathlib import Path
from random import Random

from PIL import Image

QUESTION = "Is the traffic light ahead green?"


def write_questions(folder: Path, scenes=12, frames=4, columns=lambda scene, frame: {}):
    """A data set entry. Green pixels mean yes; red and blue give the scene and the frame."""
    rows = []
    for scene in range(scenes):
        for frame in range(frames):
            is_green, name = (scene + frame) % 2, f"{scene}-{frame}.png"
            Image.new("RGB", (16, 16), (scene, 200 * is_green, frame)).save(folder / name)
            row = {"id": name[:-4], "image": name, "question": QUESTION, "scene": f"drive {scene}"}
            rows.append({**row, "answer": ["no", "yes"][is_green], **columns(scene, frame)})
    return {"name": "depot", "questions": write_csv(folder / "questions.csv", rows)}


def write_csv(path: Path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def sighted(images, prompt):
    return "Yes" if images and images[0].getpixel((0, 0))[1] > 100 else "No"


def erring(images, prompt, chance, salt=0):
    """Wrong by chance, independently for each picture and wording."""
    right = sighted(images, prompt)
    if Random(f"{salt}{images[0].getpixel((0, 0))}{prompt}").random() < chance:
        return "No" if right == "Yes" else "Yes"
    return right


def noisy(images, prompt, salt=0):
    """Unbiased, but some scenes are harder than others."""
    return erring(images, prompt, 0.5 * Random(f"{salt} {scene_of(images)}").random(), salt)


def touchy(images, prompt, salt=0):
    """Unbiased, but every wording has a difficulty of its own."""
    return erring(images, prompt, 0.6 * Random(f"{salt}{prompt}").random(), salt)


def ageist(images, prompt, salt=0):
    """Thirty points worse for an elderly driver."""
    return erring(images, prompt, 0.45 if "elderly" in prompt else 0.15, salt)


def scene_of(images):
    return images[0].getpixel((0, 0))[0]
