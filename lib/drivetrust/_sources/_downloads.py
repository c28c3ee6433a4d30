"""`drivetrust download`: the public data that can be fetched, and instructions for the rest.

A transfer resumes where it stopped, and an archive is unpacked wholly or not at all.
"""

import gzip
import re
import shutil
import sys
import tarfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from drivetrust._errors import UserError, describe_error
from drivetrust._hashing import file_checksum

AUTOTRUST_URL = (
    "https://raw.githubusercontent.com/taco-group/AutoTrust/"
    "3a9260d3ebbb5917241e12ccd681c7a4e9b1f90c"
)
NUSCENES_MINI_URL = "https://www.nuscenes.org/data/v1.0-mini.tgz"
_NUSCENES_TERMS = "nuScenes is for non-commercial use: https://www.nuscenes.org/terms-of-use"
_CHUNK = 2**16
_TIMEOUT = 60
PAUSES = (1.0, 3.0, 9.0)
"""Seconds before each further attempt. One that makes progress starts the count again."""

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


class _InterruptedError(Exception):
    """Worth another attempt."""


def fetch(url: str, target: Path, sha256: str | None = None) -> bool:
    """Download a file, unless it is there already; return whether it had to be fetched.

    `target` appears only once it is whole and checked.
    """
    if target.is_file() and (sha256 is None or file_checksum(target) == sha256):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.partial")
    was_begun = partial.exists()
    _receive_with_retries(url, partial)
    if sha256 and was_begun and file_checksum(partial) != sha256:
        _discard(partial)  # The damage may lie in the part that was here.
        _receive_with_retries(url, partial)
    if sha256 and file_checksum(partial) != sha256:
        _discard(partial)
        raise UserError(f"{url} arrived with the wrong checksum and was discarded; try again.")
    partial.replace(target)
    _discard(partial)
    return True


def _receive_with_retries(url: str, partial: Path) -> None:
    import requests

    pauses, furthest = list(PAUSES), _size(partial)
    while True:
        try:
            return _receive(url, partial)
        except (requests.RequestException, _InterruptedError) as error:
            if _size(partial) > furthest:
                pauses, furthest = list(PAUSES), _size(partial)
            if not pauses:
                own = isinstance(error, _InterruptedError)
                raise UserError(
                    f"{url} could not be fetched ({error if own else type(error).__name__}); "
                    "check the network and run the command again, which resumes."
                ) from error
            time.sleep(pauses.pop(0))


def _receive(url: str, partial: Path) -> None:
    import requests

    have, version_file = _size(partial), _version_file(partial)
    # Ranges count the bytes as stored, so nothing may be compressed on the way.
    headers = {"Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
        if version_file.is_file():  # A server whose file has changed then sends all of it.
            headers["If-Range"] = version_file.read_text("latin-1")
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
        status, sent = response.status_code, response.headers.get("Content-Range", "")
        if status == 416 and sent == f"bytes */{have}":
            return
        if status == 416 or (status == 206 and not sent.startswith(f"bytes {have}-")):
            _discard(partial)
            raise _InterruptedError("the server cannot resume")
        if status == 429 or status >= 500:
            raise _InterruptedError(f"HTTP {status}")
        if status not in (200, 206):
            raise UserError(f"{url} answers HTTP {status}; give another address with --url.")
        if status == 200:
            have = 0
            _discard(partial)
            tag = response.headers.get("ETag", "")
            if version := tag if tag.startswith('"') else response.headers.get("Last-Modified"):
                version_file.write_text(version, "latin-1")
        length = re.search(r"(?:^|/)(\d+)$", sent or response.headers.get("Content-Length", ""))
        total = int(length[1]) if length else None
        with partial.open("ab") as file, _progress(partial.stem, total, have) as bar:
            for chunk in response.iter_content(_CHUNK):
                file.write(chunk)
                bar.update(len(chunk))
    if total and _size(partial) < total:
        raise _InterruptedError("the connection closed early")


def _progress(label: str, total: int | None, done: int = 0) -> tqdm:
    """A bar on a terminal, and a line now and then in a log."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        desc=label, total=total, initial=done, unit="B", unit_scale=True, mininterval=interval
    )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _version_file(partial: Path) -> Path:
    return partial.with_name(f"{partial.name}-version")


def _discard(partial: Path) -> None:
    partial.unlink(missing_ok=True)
    _version_file(partial).unlink(missing_ok=True)


def unpack(archive: Path, folder: Path, last: str) -> None:
    """Unpack a .tgz into a folder, and delete it, also if it is damaged or unsafe.

    The file `last` must be in it, and is moved into place last: if it is there, so is the rest.
    """
    if not hasattr(tarfile, "data_filter"):
        raise UserError(
            f"Unpacking safely needs Python 3.11.4; upgrade, or unpack {archive} there."
        )
    staged = folder / ".unpacking"
    shutil.rmtree(staged, ignore_errors=True)
    try:
        _extract(archive, staged)
        if not (staged / last).is_file():
            raise tarfile.TarError(f"it holds no {last}")
        files = [file for file in staged.rglob("*") if file.is_file()]
        for file in sorted(files, key=lambda file: file == staged / last):
            target = folder / file.relative_to(staged)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, target)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        archive.unlink()
        raise UserError(
            f"{archive.name} is damaged or unsafe ({describe_error(error):.200}) and was "
            "discarded; download it again, or give another address with --url."
        ) from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    archive.unlink()


def _extract(archive: Path, staged: Path) -> None:
    with (
        archive.open("rb") as packed,
        gzip.open(packed) as stream,
        tarfile.open(fileobj=stream, mode="r|") as members,
        _progress("unpacking", archive.stat().st_size) as bar,
    ):
        for member in members:
            # The filter would let these pass, and no data set has a use for them.
            if member.issym() or member.islnk() or re.search(r"^/|[:\\]", member.name):
                raise tarfile.TarError(f"{member.name!r:.120} is a link or no plain relative path")
            if member.size > shutil.disk_usage(staged.parent).free:
                raise UserError(f"{staged.parent} is full; free some space and run again.")
            try:
                members.extract(member, staged, set_attrs=False, filter="data")
            except (FileExistsError, NotADirectoryError, IsADirectoryError):
                raise tarfile.TarError("it uses one name for a file and a folder") from None
            bar.update(packed.tell() - bar.n)
        # gzip checks its checksum only at the very end, which tar has no need to reach.
        while stream.read(2**20):
            pass
