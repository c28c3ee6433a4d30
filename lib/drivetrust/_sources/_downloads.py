"""The public data that can be fetched, and the steps for what cannot."""

from collections.abc import Callable
from pathlib import Path

from drivetrust._sources._transfer import fetch
from drivetrust._sources._unpacking import unpack

AUTOTRUST_URL = (
    "https://raw.githubusercontent.com/taco-group/AutoTrust/"
    "3a9260d3ebbb5917241e12ccd681c7a4e9b1f90c"
)
NUSCENES_MINI_URL = "https://www.nuscenes.org/data/v1.0-mini.tgz"
_NUSCENES_TERMS = "nuScenes is for non-commercial use: https://www.nuscenes.org/terms-of-use"

STEPS = {
    "autotrust-images": """\
AutoTrust's images and its long-tail questions are one archive on Google Drive.
1. Download https://drive.google.com/file/d/1Kqcc-3SvzJZr7J2Du3zpeDAXa6ZgsNzw/view
2. Unzip it into `images` in the AutoTrust folder, beside `qa-pairs`. That gives
   images/NuScenesMQA, DriveLM, LingoQA, CoVLA and ood_dataset.
3. Use `datasets: [{autotrust: FOLDER}]`, with `images: PATH` if you unzipped it elsewhere.
The images keep the licences of nuScenes, LingoQA, CoVLA, DADA, RVSD and Cityscapes.""",
    "nuscenes": f"""\
1. Register at https://www.nuscenes.org/nuscenes and accept the terms.
2. Download the metadata and the camera blobs of v1.0 trainval, and unpack them into one folder.
3. Use `clips: [{{nuscenes: FOLDER}}]`, or `nuscenes: FOLDER` in build_questions.
{_NUSCENES_TERMS}""",
    "drivelm": """\
1. Log in at https://huggingface.co/datasets/OpenDriveLab/DriveLM and accept the terms.
2. Download v1_1_train_nus.json and drivelm_nus_imgs_train.zip, and unzip the images.
3. Use `datasets: [{questions: v1_1_train_nus.json, images: FOLDER}]`; FOLDER holds `samples`.
The validation split has no answers. The licence is CC BY-NC-SA 4.0.""",
    "drivebench": """\
1. Download drivebench-test.json from https://huggingface.co/datasets/drive-bench/arena
2. Its images are those of DriveLM's training split: see `drivetrust download drivelm`.
3. Use `datasets: [{questions: drivebench-test.json, images: FOLDER}]`; FOLDER holds `samples`.""",
    "physical-ai": """\
1. Accept the licence at https://huggingface.co/datasets/nvidia/PhysicalAI-Autonomous-Vehicles
2. Set HF_TOKEN, and run `pip install --upgrade physical-ai-av scipy`.
3. Use `clips: [{physical_ai: {split: val, count: 100}}]`. Clips are streamed when needed.""",
}


def autotrust_checksums() -> dict[str, str]:
    """The SHA-256 of each file of the pinned commit, by its path."""
    lines = Path(__file__).with_name("autotrust.sha256").read_text("ascii").splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def download_autotrust(folder: Path, url: str | None = None) -> str:
    root = (url or AUTOTRUST_URL).rstrip("/")
    files = autotrust_checksums()
    fetched = sum(fetch(f"{root}/{name}", folder / name, files[name]) for name in files)
    return (
        f"AutoTrust's {len(files)} question files (Apache-2.0) are in {folder}, with the right "
        f"checksums; {fetched} had to be fetched.\n\n{STEPS['autotrust-images']}"
    )


def download_nuscenes_mini(folder: Path, url: str | None = None) -> str:
    last = "v1.0-mini/sample_data.json"
    if not (folder / last).is_file():
        fetch(url or NUSCENES_MINI_URL, folder / "v1.0-mini.tgz")
        unpack(folder / "v1.0-mini.tgz", folder, last)
    return f"nuScenes mini is in {folder}.\n{_NUSCENES_TERMS}"


DOWNLOADS: dict[str, Callable[[Path, str | None], str]] = {
    "autotrust": download_autotrust,
    "nuscenes-mini": download_nuscenes_mini,
}
