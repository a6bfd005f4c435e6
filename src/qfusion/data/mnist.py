"""MNIST (LeCun, Cortes and Burges) and Fashion-MNIST (Xiao et al. 2017), which share one file format."""

import gzip
import hashlib

import numpy as np

from qfusion.data.cases import Cases
from qfusion.data.download import fetch, reading

SIDE = 28
_ADDRESSES = {
    "mnist": "https://ossci-datasets.s3.amazonaws.com/mnist",
    "fashion_mnist": "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
}
# Of the images and of the labels. Copies differ in how they were gzipped, so these are of the unpacked files.
_MD5S = {
    ("mnist", "train"): ("6bbc9ace898e44ae57da46a324031adb", "a25bea736e30d166cdddb491f175f624"),
    ("mnist", "t10k"): ("2646ac647ad5339dbf082846283269ea", "27ae3e4e09519cfbb04c329615203637"),
    ("fashion_mnist", "train"): ("f4a8712d7a061bf5bd6d2ca38dc4d50a", "9018921c3c673c538a1fc5bad174d6f9"),
    ("fashion_mnist", "t10k"): ("8181f5470baa50b63fa0f6fddb340f0a", "15d484375f8d13e6eb1aabb0c3f46965"),
}


def load_mnist(name: str, part: str, *, classes: int) -> Cases:
    """The images of the first few classes, downloaded first if they are not in the data folder.

    Parameters
    ----------
    name : {"mnist", "fashion_mnist"}
    part : {"train", "t10k"}
        The publisher's training images, or its 10,000 test images.
    classes : int
        How many of the ten classes to keep.

    Returns
    -------
    Cases
        Rows of 784 pixels, as bytes. An id is a row number in the publisher's file.
    """
    images_md5, labels_md5 = _MD5S[name, part]
    images = _unpack(name, f"{part}-images-idx3-ubyte.gz", images_md5)
    labels = _unpack(name, f"{part}-labels-idx1-ubyte.gz", labels_md5)
    x = np.frombuffer(images, np.uint8, offset=16).reshape(-1, SIDE * SIDE)
    y = np.frombuffer(labels, np.uint8, offset=8).astype(np.int64)
    return Cases(x, y, np.arange(len(y))).take(y < classes)


def _unpack(name: str, file: str, md5: str) -> bytes:
    path = fetch(f"{name}/{file}", url=f"{_ADDRESSES[name]}/{file}", checksum=None)
    with reading(path):
        content = gzip.decompress(path.read_bytes())
        if hashlib.md5(content).hexdigest() != md5:
            raise ValueError(f"unpacked, its MD5 should be {md5}")
    return content
