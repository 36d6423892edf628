from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import psnr, shrink
from PIL import Image

import lineament
from lineament import Restorer, Settings
from lineament.files.video import Video


def write(path, pictures, times=None, sound=False, crf=12, prepare=None, options=None):
    with av.open(str(path), "w") as output:
        stream = output.add_stream(
            "libx264", 10, {"crf": str(crf), "preset": "veryfast"} | (options or {})
        )
        stream.codec_context.height, stream.codec_context.width = np.shape(pictures[0])[:2]
        stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        if sound:
            audio = output.add_stream("aac", 8000, layout="mono")
            tone = av.AudioFrame.from_ndarray(
                np.sin(np.arange(8000.0))[None].astype("f") / 2, "fltp", "mono"
            )
            tone.sample_rate, tone.pts = 8000, 0
            output.mux(audio.encode(tone) + audio.encode())
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = times[number] if times else 100 * number, Fraction(1, 1000)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def stage(*placed, seed=0):
    """Faces of 48 pixels at (x, y) on grey, with noise; the last is in front."""
    scene = Image.new("RGB", (192, 80), (110, 120, 125))
    for face, place in placed:
        scene.paste(shrink(face, 48), place)
    noise = np.random.default_rng(seed).normal(0, 3, (80, 192, 3))
    return (np.asarray(scene) + noise).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def other(plain, hopper):
    return plain.restore(hopper).faces[0].image


def sound_of(path):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(audio=0) if packet.size]


def test_two_people_crossing_give_two_unmixed_tracks(plain, face, other, tmp_path):
    pictures = [stage((face, (4 * n, 14)), (other, (144 - 4 * n, 18)), seed=n) for n in range(36)]
    faces = plain.restore(write(tmp_path / "x.mp4", pictures)).faces
    assert len(faces) == 2
    for found in faces:
        track = found.record.track
        assert (track.first_frame, track.last_frame, track.end) == (0, 35, 3.5)
        assert track.times == [index / 10 for index in found.record.frames]
        assert len(track.times) > 8
    likeness = [
        [
            psnr(f.array[256:768, 256:768], np.asarray(shrink(p, 64))[16:48, 16:48])
            for p in (face, other)
        ]
        for f in faces
    ]
    assert sorted(np.argmax(likeness, axis=1)) == [0, 1]
    assert np.max(likeness, axis=1).min() > 20


def test_a_cut_to_another_person_starts_another_track(plain, face, other, tmp_path):
    pictures = [stage((face if n < 10 else other, (60, 16)), seed=n) for n in range(20)]
    tracks = [f.record.track for f in plain.restore(write(tmp_path / "x.mp4", pictures)).faces]
    assert sorted((t.first_frame, t.last_frame) for t in tracks) == [(0, 9), (10, 19)]


def test_restored_video_keeps_timing_and_sound_and_does_not_flicker(restorer, face, tmp_path):
    times = [0, 100, 150, 400, 450, 500, 700, 900]
    source = write(
        tmp_path / "x.mp4", [stage((face, (60, 16)), seed=n) for n in range(8)], times, sound=True
    )
    result = Restorer(Settings(video=True), restorer.networks).restore(source)
    assert lineament.read_record(result.save(tmp_path)).files() == ["x.face1.png", "x.restored.mkv"]
    before, after = list(Video(source)), list(Video(tmp_path / "x.restored.mkv"))
    assert np.diff([frame.time for frame in after]) == pytest.approx(np.diff(times) / 1000)
    assert sound_of(tmp_path / "x.restored.mkv") == sound_of(source)

    bicubic = [
        np.asarray(Image.fromarray(f.array).resize((768, 320), Image.BICUBIC)) for f in before
    ]
    enlarged, restored = (
        np.array(x, float)[:, 120:220, 295:380] for x in (bicubic, [f.array for f in after])
    )
    assert np.abs(np.diff(restored, axis=0)).mean() < 0.5 * np.abs(np.diff(enlarged, axis=0)).mean()
    assert np.abs(restored.mean((0, 1, 2)) - enlarged.mean((0, 1, 2))).max() < 3
    assert np.diff(restored, axis=1).std() > 1.2 * np.diff(enlarged, axis=1).std()


def test_results_in_the_input_folder_are_not_taken_for_inputs(cli, face, tmp_path):
    write(tmp_path / "x.mp4", [stage((face, (60, 16)), seed=n) for n in range(5)])
    for _ in range(2):
        status, out, _ = cli(
            "restore", tmp_path, "-o", tmp_path, "--video", "--detail", 0, "--scale", 1
        )
        assert (status, len(out)) == (0, 2)
    assert "already done" in out[0]


def test_rotation_tag_and_wide_pixels(face, tmp_path):
    def prepare(stream):
        stream.set_display_rotation(-90)
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    upright = shrink(face, 96)
    stored = upright.transpose(Image.Transpose.ROTATE_90).resize((48, 96), Image.BICUBIC)
    first = next(iter(Video(write(tmp_path / "x.mp4", [np.asarray(stored)] * 2, prepare=prepare))))
    assert first.array.shape == (96, 96, 3)
    assert psnr(first.array, upright) > 26


def test_interlaced_video_has_no_combs(face, tmp_path):
    fields = [np.roll(shrink(face, 96), 4 * n, 1) for n in range(8)]
    woven = [
        np.where(np.arange(96)[:, None, None] % 2, a, b)
        for a, b in zip(fields[::2], fields[1::2], strict=True)
    ]
    frames = list(
        Video(
            write(
                tmp_path / "x.mkv", woven, options={"x264-params": "bff=1", "flags": "+ildct+ilme"}
            )
        )
    )
    assert len(frames) == 4
    assert psnr(frames[1].array, fields[2]) > psnr(woven[1], fields[2]) + 6


def test_video_cut_short_gives_what_could_be_read(cli, face, tmp_path):
    path = write(tmp_path / "x.mkv", [stage((face, (60, 16)), seed=n) for n in range(30)])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    status, _, (error,) = cli("restore", path, "-o", tmp_path, "--detail", 0)
    assert status == 1
    assert "cut short" in error
    assert 5 < lineament.read_record(tmp_path / "x.json").faces[0].track.last_frame < 25


@pytest.mark.parametrize("content", [b"", b"no video", b"ffconcat version 1.0\nfile real.mp4\n"])
def test_what_is_no_video_is_refused_playlists_too(plain, face, tmp_path, monkeypatch, content):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "real.mp4", [stage((face, (60, 16)))] * 5)
    (tmp_path / "x.mp4").write_bytes(content)
    with pytest.raises(lineament.InputError, match=r"x\.mp4"):
        plain.restore(tmp_path / "x.mp4")


@pytest.mark.parametrize("name", ["head-turn.gif", "sign-book.mkv", "sign-walk.mkv"])
def test_each_real_clip_gives_one_track(with_yunet, real, name):
    result = Restorer(Settings(detail=0)).restore(real / "videos" / name)
    (found,) = result.faces
    assert found.record.track.sightings > 0.9 * result.record.input.frames
    assert result.record.input.faults == []


def test_a_range_of_time_keeps_the_frames_numbers_and_cuts_the_sound(cli, face, tmp_path):
    pictures = [stage((face, (60, 16)), seed=n) for n in range(10)]
    source = write(tmp_path / "x.mp4", pictures, sound=True)
    command = "restore", source, "-o", tmp_path / "out", "--detail", 0, "--scale", 1
    assert cli(*command, "--start", 0.3, "--end", 0.7, "--video")[0] == 0
    track = lineament.read_record(tmp_path / "out/x.json").faces[0].track
    assert (track.first_frame, track.last_frame, track.start, track.end) == (3, 7, 0.3, 0.7)
    restored = tmp_path / "out/x.restored.mkv"
    assert len(list(Video(restored))) == 5
    assert sound_of(restored) == sound_of(source)[4:7]
    for option in ("--start", "--at"):
        status, _, err = cli(*command, option, 5)
        assert (status, err[0][-21:]) == (1, "the last is at 0.90 s")


def test_a_box_at_a_time_chooses_one_person_and_the_pose(cli, face, other, tmp_path):
    pictures = [stage((face, (2 * n, 14)), (other, (140, 18)), seed=n) for n in range(16)]
    command = "restore", write(tmp_path / "x.mp4", pictures), "-o", tmp_path, "--detail", 0
    assert "give --at" in cli(*command, "--box", "34,26,28,32")[2][0]
    cli(*command, "--box", "34,26,28,32", "--at", 1.25)
    (boxed,) = lineament.read_record(tmp_path / "x.json").faces
    assert (boxed.track.first_frame, boxed.track.pose_frame, boxed.track.last_frame) == (0, 12, 15)
    assert boxed.landmarks[2][0] == pytest.approx(48, abs=2)
    cli(*command, "--at", 0.2)
    faces = lineament.read_record(tmp_path / "x.json").faces
    assert sorted(one.track.pose_frame for one in faces) == [2, 2, 12]


def test_the_restored_video_gains_from_neighbouring_frames(plain, face, tmp_path, monkeypatch):
    noise = np.random.default_rng(0).normal(0, 10, (7, 48, 48, 3))
    noisy = (np.asarray(shrink(face, 48)) + noise).clip(0, 255).astype(np.uint8)
    source, truth = write(tmp_path / "x.mp4", noisy, crf=4), np.asarray(shrink(face, 192))

    def quality():
        Restorer(Settings(detail=0, video=True), plain.networks).restore(source).save(tmp_path)
        frame = list(Video(tmp_path / "x.restored.mkv"))[3]
        return psnr(frame.array[56:152, 56:136], truth[56:152, 56:136])

    fused = quality()
    monkeypatch.setattr("lineament.pipeline.redrawing._NEIGHBOURS", 0)
    assert fused > quality() + 0.5


@pytest.mark.parametrize(
    ("name", "spans"),
    [
        ("door", [(0, 14), (24, 39)]),
        ("lookalikes", [(0, 5), (16, 21)]),
        ("queue", [(24 * n, 24 * n + 11) for n in range(6)]),
    ],
)
def test_people_who_follow_one_another_are_not_mixed(plain, shared, name, spans):
    tracks = [
        f.record.track for f in plain.restore(shared / f"data/cases/footage/{name}.mp4").faces
    ]
    assert sorted((t.first_frame, t.last_frame) for t in tracks) == spans


def test_a_man_who_looks_away_stays_one_track(real, with_yunet):
    faces = Restorer(Settings(method="linear")).restore(real / "videos/classroom.gif").faces
    (track,) = (face.record.track for face in faces if face.landmarks[2, 0] > 290)
    assert (len(faces), track.first_frame, track.last_frame > 32) == (4, 0, True)
