"""Rehearse graph selection's six-class task, from the download to the verdicts, on generated images.

python tests/benchmarks/six_class_rehearsal.py

The archive has the publisher's layout and about its size, and is served from this machine. All happens in a
temporary folder, so these meaningless scores never meet the study's. It needs Linux, two cores, 8 GB of
memory and 5 GB of disk.
"""

import io
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pooch
from PIL import Image

from qfusion.data import fetal_planes
from qfusion.runs import load_records

ROOT = Path(__file__).parents[2]
NOTEBOOK = "graph_selection"
# As in the chapter, with the fewest seeds that give a verdict.
COMMAND = "--seeds 0-1 -p dataset fetal_planes -p split image -p backbone mobilenet_v2 -p sensitivity false"
# The publisher's counts.
PLANES = {
    "Fetal abdomen": 711,
    "Fetal brain": 3092,
    "Fetal femur": 1040,
    "Fetal thorax": 1718,
    "Maternal cervix": 1626,
    "Other": 4213,
}
SIZES = [(959, 661), (784, 540), (692, 480)]
SPECKLED = 400  # pixels a side. Noise does not compress, so this sets the archive's size.


def scan(pattern, generator):
    """A PNG file of blobs that hint at its class, so that the classifiers have something to learn."""
    blobs = (128 + 25 * pattern + 40 * generator.normal(size=pattern.shape)).clip(0, 255).astype(np.uint8)
    pixels = np.array(Image.fromarray(blobs).resize(SIZES[generator.integers(len(SIZES))], Image.NEAREST))
    pixels[:SPECKLED, :SPECKLED] += generator.integers(128, size=(SPECKLED, SPECKLED), dtype=np.uint8)
    mode = generator.choice(["L", "RGB", "RGBA"], p=[0.9, 0.05, 0.05])
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), "png", compress_level=1)
    return file.getvalue()


def write_archive(path):
    generator = np.random.default_rng(0)
    patterns = {plane: generator.normal(size=(8, 8)) for plane in PLANES}
    rows = ["Image_name;Patient_num;Plane;Brain_plane;Operator;US_Machine;Train "]
    with zipfile.ZipFile(path, "w") as archive:
        for number, plane in enumerate(generator.permutation(list(Counter(PLANES).elements()))):
            patient = 1 + number // 7
            name = f"Patient{patient:05}_Plane1_{number}"
            archive.writestr(f"Images/{name}.png", scan(patterns[plane], generator))
            rows.append(f"{name};{patient};{plane};Not A Brain;Other;Other;{patient % 2} ")
        archive.writestr(fetal_planes.TABLE, "\n".join(rows))


def copy_study(study, *, url, md5):
    """All is as it is here, but for the archive's address and checksum."""
    for folder in ("src", "notebooks", "book/claims"):
        shutil.copytree(ROOT / folder, study / folder)
    loader = study / "src/qfusion/data/fetal_planes.py"
    loader.write_text(loader.read_text(encoding="utf-8") + f"URL, MD5 = {url!r}, {md5!r}\n", encoding="utf-8")


def qfusion(study, *arguments, **options):
    own = {"PYTHONPATH": str(study / "src"), "QFUSION_DATA": str(study / "data"), "no_proxy": "127.0.0.1"}
    command = [sys.executable, "-m", "qfusion", *arguments, "--out", "mine"]
    return subprocess.run(command, cwd=study, env=os.environ | own, check=True, **options)


def rehearse(scratch):
    archive, study = scratch / fetal_planes.ARCHIVE, scratch / "study"
    write_archive(archive)
    print(f"The archive has {archive.stat().st_size / 1e9:.1f} GB.", flush=True)
    handler = partial(SimpleHTTPRequestHandler, directory=scratch)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{archive.name}"
        copy_study(study, url=url, md5=pooch.file_hash(str(archive), alg="md5"))
        start = time.perf_counter()
        qfusion(study, "run", NOTEBOOK, *COMMAND.split(), "--jobs", "2")
        server.shutdown()

    print(f"Two seeds took {(time.perf_counter() - start) / 60:.0f} minutes, side by side.")
    print(f"One took at most {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9:.1f} GB.")
    for record in load_records(NOTEBOOK, study / "mine", study=study):
        epochs = len(record.arrays["extractor_validation_loss"])
        print(f"A run took {record.provenance['cpu_seconds'] / 60:.0f} CPU minutes, with {epochs} epochs.")
    claims = json.loads(qfusion(study, "claims", "--json", stdout=subprocess.PIPE).stdout)
    own = [claim for claim in claims if claim["paper"] == NOTEBOOK]
    unjudged = [claim["id"] for claim in own if claim["ours"] is None]
    print(f"{len(own) - len(unjudged)} of {len(own)} published numbers were tested. The others: {unjudged}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rehearse(Path(folder))
