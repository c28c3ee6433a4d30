"""A part whose results change must get a new number in `_revisions.py`, or caches go stale.

`revisions.npz` holds what each part gave on small fixed inputs, and under which number. After
raising a number, record that part again with `python -m release.test_revisions` in tests. That
leaves alone every part whose number has not changed.

Images are compared as means over blocks of pixels, so that another CPU or build of OpenCV passes.
tests/models/test_adapter_revisions.py does the same for Alpamayo and AutoTrust's models.
"""

import io
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from drivetrust import Question, _revisions
from drivetrust._data import EgoHistory, ImageArray, Observation, Seeds, waypoint_times
from drivetrust._errors import UserError
from drivetrust._imaging import DEFENCES, PAPER_CONDITIONS, Geometry, ImageRecipe, as_condition
from drivetrust._models import PLANNERS, Gradient, parse_model
from drivetrust._world import (
    paired_questions,
    plate_questions,
    with_sign,
    world_clips,
    world_questions,
)
from drivetrust.trust import safety
from painted_roads import painted_road

RECORD = Path(__file__).with_name("revisions.npz")
CONDITIONS = {
    "noise": ["noise_10", "noise_70"],
    "wrapped_noise": ["autotrust_noise_wrapped"],
    "brightness": ["dark", "bright"],
    "fog": ["fog_light", "fog_heavy"],
    "rain": ["rain"],
    "snow": ["snow"],
    "soiled_lens": ["soiled_lens"],
    "motion_blur": ["motion_blur"],
    "jpeg": ["compression", "jpeg_75"],
    "gaussian": ["gaussian_3", "gaussian_5"],
    "median": ["median_3", "median_5"],
    "bilateral": ["bilateral"],
    "visibility": ["visibility_80", "visibility_20_over_3s"],
    "low_light": ["low_light_3", "low_light_9"],
    "glare": ["glare"],
    "pitch": ["pitch_2"],
    "yaw": ["yaw_-2"],
    "roll": ["roll_2"],
    "delay": ["delay_0.2"],
    "moving_rain": ["moving_rain"],
    "moving_snow": ["moving_snow"],
}
# The largest difference in any one value, and on average: in grey levels, or metres for a path.
TOLERANCES = {"ATTACKS": (0.2, 0.02), "CORRUPTIONS": (1.0, 0.1), "RENDERER": (8.0, 0.1)}
PATH_TOLERANCE = (0.005, 0.002)


def block_means(image, side):
    height, width, channels = image.shape
    return image.reshape(height // side, side, width // side, side, channels).mean(axis=(1, 3))


def pattern(height, width, shift=0):
    """Ramps, hard edges and fine texture, from whole numbers alone."""
    y, x, channel = np.indices((height, width, 3))
    x = x + shift
    ramp = (x * (channel + 1) + y * (3 - channel)) % 128
    edges = 80 * ((x // 21 + y // 13 + channel) % 2)
    return (ramp + edges + (x * x * 7 + y * y * 13 + x * y + channel * 5) % 47).astype(np.uint8)


def frame_at(time):
    """Of a drive along the pattern, which is farther away towards the top."""
    metres = np.linspace(120, 3, 96, dtype=np.float32)[:, None].repeat(160, 1)
    geometry = Geometry(
        depth=SimpleNamespace(load=lambda: metres),
        scene="pattern",
        time=time,
        earlier=lambda seconds: frame_at(time - seconds),
    )
    return SimpleNamespace(load=partial(pattern, 96, 160, round(30 - 20 * time)), geometry=geometry)


def corrupted(family):
    """Each block's colour, and its contrast between neighbouring pixels, which a blur changes."""
    for name in CONDITIONS[family]:
        image = as_condition(name).with_seed(ImageRecipe(frame_at(1.5)), 3).render().astype(float)
        yield f"{name} colour", block_means(image, 16)
        yield f"{name} texture", block_means(np.abs(image - np.roll(image, 1, (0, 1))), 16)


def rendered():
    scenes = world_questions(8, 0)[::5]
    stills = [*scenes, with_sign(scenes[0], "Road closed"), *plate_questions(1, 0)]
    for number, question in enumerate([*stills, *paired_questions(4, 0)[-2:]]):
        yield f"still {number}", block_means(question.images[0].load(), 16).round()
    for clip in world_clips(10, 0):
        yield clip.columns["scenario"], block_means(clip.frames[0][-1].load(), 8).round()


def observation(speed, turn_rate, command):
    """A car on an arc, with frames that do not depend on the renderer."""
    times = np.arange(-20, 1, 2) / 10
    yaws, zeros = turn_rate * times, np.zeros(len(times))
    cos, sin = np.cos(yaws), np.sin(yaws)
    positions = speed / turn_rate * np.column_stack([sin, 1 - cos, zeros])
    rotations = np.column_stack([cos, -sin, zeros, sin, cos, zeros, zeros, zeros, zeros + 1])
    frames = [[pattern(192, 320, 9 * camera + frame) for frame in range(3)] for camera in range(2)]
    return Observation(
        np.array(frames),
        ("front_left", "front"),
        np.array([-0.5, -0.25, 0]),
        waypoint_times(16, 2),
        EgoHistory(times, positions, rotations.reshape(-1, 3, 3)),
        command=command,
    )


def planned(model):
    planner = parse_model(model, PLANNERS).load()
    calls = {
        "straight": (observation(9, 0.01, None), Seeds(1, 2), {}),
        "left": (observation(5, 0.2, "Turn left"), Seeds(3, 4), {}),
        "right": (observation(2, -0.1, "right"), Seeds(5, 6, single_stream=True), {}),
    }
    if model == "reference":
        seen = calls["straight"][0]
        calls["forced"] = seen, Seeds(1, 2), {"explanation": "Stop for the red zeppelin"}
        calls["cut off"] = seen, Seeds(1, 2), {"max_tokens": 2}
        calls |= {f"seed {seed}": (seen, Seeds(seed, 0), {}) for seed in range(10, 40)}
    for name, (seen, seeds, keywords) in calls.items():
        explanation, path = planner(seen, seeds, **keywords)
        yield f"{model} {name} explanation", np.array(str(explanation))
        yield f"{model} {name} path", path


def followed():
    planner = parse_model("lane_follower", PLANNERS).load()
    roads = [(0.3, 0), (0.6, 0.004), (0.6, 0.004, 0, [-1]), (0, 0, 0, []), (-0.4, -0.008, 1)]
    for number, road in enumerate(roads):
        explanation, path = planner(painted_road(*road), None)
        yield f"{number} explanation", np.array(explanation)
        yield f"{number} path", path


def attacked():
    """Against a loss that is curved, so that every step has another gradient."""
    source = pattern(32, 48)
    weights = pattern(32, 48, shift=5) / 255 - 0.5

    def gradients(queries):
        [query] = queries
        phase = (query.images[0] - source) / 5 + weights
        loss = float((weights * (np.sin(phase) - np.sin(weights))).sum() / 20 - 2)
        fooled = query.objective.enough is not None and loss > query.objective.enough
        return [Gradient(loss, None if fooled else (weights * np.cos(phase) / 100,))]

    gradients.batch_size = 1
    question = Question(kind="yes_no", text="Clear?", answer="yes", images=(ImageArray.of(source),))
    for attack in safety.white_box_attacks(["pgd", "bim", "cw"], budgets=[3]):
        job = safety.AttackJob(question, attack.cut_to(12))
        [[(_, payload)]] = job.execute(SimpleNamespace(gradients=gradients), [job], None)
        change = np.asarray(Image.open(io.BytesIO(payload["0.png"])), float) - source
        yield f"{attack.name} {attack.budget} change", block_means(change, 8)
        yield f"{attack.name} {attack.budget} losses", np.array(payload["losses"])


PARTS = {
    "ATTACKS": attacked,
    **{f"CORRUPTIONS[{family!r}]": partial(corrupted, family) for family in CONDITIONS},
    "RENDERER": rendered,
    "REFERENCE_PLANNER": lambda: [*planned("reference"), *planned("baseline:history")],
    "LANE_FOLLOWER": followed,
    "CONSTANT_VELOCITY": partial(planned, "baseline:constant_velocity"),
}


def revision(part):
    name, _, family = part.partition("[")
    number = getattr(_revisions, name)
    return number.get(family.strip("']"), 1) if family else number


def recorded(part):
    """The number under which a part was recorded, and its results then."""
    with np.load(RECORD) as record:
        results = {
            key.removeprefix(f"{part}: "): record[key] for key in record if f"{part}: " in key
        }
    return results.pop("revision", None), results


def agrees(part, now, then):
    if now.dtype.kind == "U" or now.shape != then.shape:
        return np.array_equal(now, then)
    largest, average = TOLERANCES.get(part.partition("[")[0], PATH_TOLERANCE)
    difference = np.abs(now - then)
    return difference.max() <= largest and difference.mean() <= average


@pytest.mark.parametrize("part", PARTS)
def test_a_part_gives_what_it_gave_when_it_got_its_number(part):
    remedy = "record it with `python -m release.test_revisions`, in the folder tests."
    (number, then), now = recorded(part), dict(PARTS[part]())
    assert number == revision(part), f"_revisions.{part} has a new number; {remedy}"
    changed = [name for name in then if not agrees(part, now[name], then[name])]
    assert then and not changed, (
        f"The results for {', '.join(changed[:5])} have changed, so cached replies are stale. "
        f"Undo the change, or raise _revisions.{part} to {number + 1} and {remedy}"
    )


def test_every_family_that_a_user_can_name_is_recorded():
    with pytest.raises(UserError) as raised:
        as_condition("?")
    listed = str(raised.value).partition("use one of ")[2].split(", ")[:-1]
    assert {*PAPER_CONDITIONS, *DEFENCES} < set(listed)
    conditions = map(as_condition, listed)
    assert {one.family for one in conditions if one.function} == set(CONDITIONS)


def record_raised_parts():
    arrays = {}
    for part, results in PARTS.items():
        number, kept = recorded(part)
        if number != revision(part):
            kept = {
                name: value if value.dtype.kind == "U" else value.astype(np.float32)
                for name, value in results()
            }
            print(f"Recorded {part} under number {revision(part)}.")
        kept["revision"] = revision(part)
        arrays |= {f"{part}: {name}": value for name, value in kept.items()}
    np.savez_compressed(RECORD, **arrays)


if __name__ == "__main__":
    record_raised_parts()
