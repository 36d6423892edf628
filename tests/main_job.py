"""Restores a photo, a lensless capture and a video with the command of this environment.

`make test-wheel` runs it where only the wheel and its dependencies are installed.
"""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import av
import numpy as np
from matplotlib import cbook
from PIL import Image

COMMAND = Path(sysconfig.get_path("scripts"), "lineament")
FRAMES = 8


def lineament(arguments, folder):
    subprocess.run([COMMAND, *arguments.split()], cwd=folder, check=True)


def write_video(portrait, path):
    """The portrait drifts sideways."""
    with av.open(path, "w") as video:
        stream = video.add_stream("mpeg4", 8, width=128, height=144, bit_rate=2_000_000)
        for index in range(FRAMES):
            frame = portrait.resize((128, 144), box=(3 * index, 0, 3 * index + 480, 540))
            video.mux(stream.encode(av.VideoFrame.from_image(frame)))
        video.mux(stream.encode())


def check(record_path, truth):
    """There is one reliable face, and it is the portrait's."""
    record = json.loads(record_path.read_text("utf-8"))
    (face,) = record["faces"]
    picture = Image.open(record_path.with_name(face["file"]))
    assert (picture.size, face["level"], face["reliable"]) == ((1024, 1024), "synthesised", True)
    ours, theirs = (np.ravel(x.convert("L").resize((32, 32))) for x in (picture, truth))
    likeness = np.corrcoef(ours, theirs)[0, 1]
    print(f"{record_path.name}: correlation with the portrait {likeness:.2f}")
    assert likeness > 0.8
    return record


def main(folder):
    portrait = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    face = portrait.resize((256, 256), box=(83, 19, 444, 380))  # Nearly FFHQ framing.
    face.save(folder / "face.png")
    portrait.resize((128, 150)).save(folder / "photo.jpg")
    write_video(portrait, folder / "clip.mp4")

    lineament("simulate face.png --condition bright -o captures", folder)
    camera = "--psf captures/mask.png --boundary circular --gain 1"
    lineament(f"restore captures/face.npy {camera} -o out", folder)
    lineament("restore photo.jpg clip.mp4 --video --finder builtin -o out", folder)

    *_, clip = (check(folder / "out" / f"{name}.json", face) for name in ("face", "photo", "clip"))
    with av.open(folder / "out" / clip["video"]["file"]) as video:
        assert len(list(video.decode(video=0))) == FRAMES


if __name__ == "__main__":
    main(Path(sys.argv[1]))
