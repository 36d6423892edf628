"""Video as recorders and phones write it: containers, orientation, times, HDR and sound."""

import io
import os
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import psnr, shrink
from PIL import Image

from lineament import InputError
from lineament.files.listing import PICTURES, VIDEOS, is_video, list_inputs
from lineament.files.video import Video, write_video

OPTIONS = {
    "libx264": {"crf": "10", "preset": "veryfast", "x264-params": "bframes=3:b-adapt=0:scenecut=0"},
    "libx265": {"crf": "10", "preset": "ultrafast", "x265-params": "log-level=none:pools=none"},
    "mpeg4": {"bf": "2"},
}


@pytest.fixture(scope="module")
def rgb(face):
    return np.asarray(shrink(face, 96).crop((16, 0, 80, 96)))


def tone(rate):
    return np.sin(np.arange(rate) * 2 * np.pi * 440 / rate) / 2


def write(path, rgb, kind, codec="libx264", rate=25, sound=(), prepare=None, ticks=range(12)):
    with av.open(str(path), "w", kind) as output:
        video = output.add_stream(codec, rate, OPTIONS.get(codec))
        video.codec_context.height, video.codec_context.width = rgb.shape[:2]
        video.codec_context.pix_fmt, video.codec_context.bit_rate = (
            "yuvj420p" if codec == "mjpeg" else "yuv420p",
            2_000_000,
        )
        if prepare:
            prepare(video)
        tracks = [output.add_stream(name, hertz, layout="mono") for name, hertz in sound]
        for track in tracks:
            track.codec_context.bit_rate = 32000
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, rate)
            output.mux(video.encode(frame))
        output.mux(video.encode())
        for track in tracks:
            samples = av.AudioFrame.from_ndarray(
                tone(track.codec_context.rate)[None].astype("f"), "flt", "mono"
            )
            samples.sample_rate, samples.pts = track.codec_context.rate, 0
            output.mux(track.encode(samples) + track.encode())
    return path


def jpeg(rgb, **options):
    stream = io.BytesIO()
    Image.fromarray(rgb).save(stream, **{"format": "JPEG", "quality": 95} | options)
    return stream.getvalue()


def times_of(path):
    video = Video(path)
    times = [frame.time for frame in video]
    assert video.fault is None
    return times


@pytest.mark.parametrize(
    ("kind", "codec"),
    [
        ("vob", "mpeg2video"),
        ("mxf", "mpeg2video"),
        ("mpeg2video", "mpeg2video"),
        ("mp4", "libx264"),
        ("mpegts", "libx264"),
        ("h264", "libx264"),
        ("hevc", "libx265"),
        ("mjpeg", "mjpeg"),
        ("mpjpeg", "mjpeg"),
        ("m4v", "mpeg4"),
        ("yuv4mpegpipe", "rawvideo"),
    ],
)
@pytest.mark.parametrize("name", ["x.dat", "x", "x.jpg"])
def test_video_is_known_by_content(rgb, tmp_path, kind, codec, name):
    path = write(tmp_path / name, rgb, kind, codec)
    assert is_video(path)
    assert [item.path for item in list_inputs([tmp_path], PICTURES | VIDEOS).inputs] == [path]
    assert np.diff(times_of(path)) == pytest.approx([0.04] * 11)
    assert psnr(next(iter(Video(path))).array, rgb) > 30


def test_dahua_recording(rgb, tmp_path):
    with (tmp_path / "x.bin").open("wb") as file:
        for number in range(30):
            picture = jpeg(rgb)
            about = bytes([0x80, 0, 64 // 8, 96 // 8, 0x81, 0, 0x03, 10])  # Size; MJPEG at 10 Hz.
            length = 24 + len(about) + len(picture) + 8
            date = 24 << 26 | 5 << 22 | 17 << 17 | 12 << 12 | number // 10
            head = struct.pack("<4BIIIHBB", 0xFD, 0, 0, 0, number, length, date, 100 * number, 8, 0)
            file.write(b"DHAV" + head + about + picture + b"dhav" + struct.pack("<I", length))
    assert is_video(tmp_path / "x.bin")
    assert times_of(tmp_path / "x.bin") == pytest.approx(np.arange(30) / 10, abs=1e-3)


def test_photos_with_more_inside_are_no_videos(rgb, tmp_path):
    film, exif = write(tmp_path / "film", rgb, "mp4").read_bytes(), Image.Exif()
    exif[0x010F] = "Phone"
    twins = {"format": "MPO", "save_all": True, "append_images": [Image.fromarray(rgb)] * 3}
    for content in (
        jpeg(rgb),
        jpeg(rgb, progressive=True),
        jpeg(rgb, comment=jpeg(rgb) * 3),
        jpeg(rgb) + jpeg(rgb[::2, ::2]),
        jpeg(rgb, exif=exif) + jpeg(rgb),
        jpeg(rgb, **twins),
        jpeg(rgb) + film,
        *(jpeg(rgb, format=kind) for kind in ("PNG", "HEIF", "AVIF", "GIF", "WEBP", "BMP")),
    ):
        (tmp_path / "x.mp4").write_bytes(content)
        assert not is_video(tmp_path / "x.mp4")


def test_other_files_in_a_folder_are_skipped(rgb, tmp_path):
    film = write(tmp_path / "film.dat", rgb, "mp4")
    (tmp_path / "list.txt").write_bytes(b"ffconcat version 1.0\nfile film.dat\n#\0")
    (tmp_path / "notes").write_text("words")
    (tmp_path / "empty").touch()
    for seed in range(5):
        (tmp_path / f"{seed}.bin").write_bytes(np.random.default_rng(seed).bytes(20_000))
    with av.open(str(tmp_path / "song.m4a"), "w") as output:
        track = output.add_stream("aac", 8000, layout="mono")
        samples = av.AudioFrame.from_ndarray(tone(8000)[None].astype("f"), "flt", "mono")
        samples.sample_rate = 8000
        output.mux(track.encode(samples) + track.encode())
    listing = list_inputs([tmp_path], PICTURES | VIDEOS)
    assert ([item.path for item in listing.inputs], len(listing.skipped)) == ([film], 9)
    assert list_inputs([tmp_path]).inputs == []


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [False, True])
def test_display_matrix(rgb, tmp_path, degrees, mirror):
    stored = np.rot90(rgb[:, ::-1] if mirror else rgb, -degrees // 90)
    path = write(
        tmp_path / "x", stored, "mp4", prepare=lambda s: s.set_display_rotation(degrees, mirror)
    )
    assert psnr(next(iter(Video(path))).array, rgb) > 30


@pytest.mark.parametrize(
    ("kind", "codec"),
    [
        ("avi", "libx264"),
        ("avi", "mpeg4"),
        ("asf", "wmv2"),
        ("matroska", "libx264"),
        ("h264", "libx264"),
        ("hevc", "libx265"),
    ],
)
@pytest.mark.parametrize("rate", [1, 10])
def test_times_with_b_frames_and_at_slow_rates(rgb, tmp_path, kind, codec, rate):
    times = times_of(write(tmp_path / "x", rgb, kind, codec, rate))
    assert times == pytest.approx(np.arange(12) / rate)


def test_dropped_frames_in_avi_keep_their_gap(rgb, tmp_path):
    path = write(tmp_path / "x", rgb, "avi", "mjpeg", 10, ticks=[0, 1, 2, 7, 8])
    assert times_of(path) == pytest.approx([0, 0.1, 0.2, 0.7, 0.8])


@pytest.mark.parametrize("kind", ["asf", "avi", "matroska"])
def test_a_slow_video_cut_short_is_noticed(rgb, tmp_path, kind):
    path = write(tmp_path / "x", rgb, kind, "mpeg4", 1, ticks=range(100))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    video = Video(path)
    assert len(list(video)) < 100
    assert "cut short" in video.fault


def hdr_signal(nits, transfer):
    """BT.2100's inverse EOTFs, from light in BT.2020's primaries."""
    if transfer == "pq":
        power = (nits / 10000) ** (2610 / 16384)
        return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    luminance = (nits @ [0.2627, 0.678, 0.0593] / 1000)[..., None]
    scene = nits / 1000 * np.maximum(luminance, 1e-9) ** (-0.2 / 1.2)
    high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)


@pytest.mark.parametrize("transfer", ["hlg", "pq"])
def test_hdr_gives_the_srgb_picture(rgb, tmp_path, transfer):
    rgb = (rgb * 0.85).round()
    light = np.where(rgb > 10, ((rgb / 255 + 0.055) / 1.055) ** 2.4, rgb / 255 / 12.92)
    light[-1] = np.linspace(0.5, 4.9, 64)[:, None]
    to_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    signal = hdr_signal(203 * light @ np.transpose(to_2020), transfer)
    luma = signal @ [0.2627, 0.678, 0.0593]
    blue, red = (signal[..., 2] - luma) / 1.8814, (signal[..., 0] - luma) / 1.4746
    frame = av.VideoFrame(64, 96, "yuv444p10le")
    codes = (64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red)
    for plane, values in zip(frame.planes, codes, strict=True):
        plane.update(values.round().astype("<u2").tobytes())
    with av.open(str(tmp_path / "x.mkv"), "w") as output:
        video = output.add_stream("ffv1", 25, width=64, height=96, pix_fmt="yuv444p10le")
        for tagged in (video.codec_context, frame):
            tagged.colorspace, tagged.color_primaries, tagged.color_range = 9, 9, 1
            tagged.color_trc = {"pq": 16, "hlg": 18}[transfer]
        output.mux(video.encode(frame) + video.encode())
    (found,) = Video(tmp_path / "x.mkv")
    assert psnr(found.array[:-1], rgb[:-1]) > 45
    highlights = found.array[-1, ::8, 1].astype(int)
    assert (np.diff(highlights) >= 0).all()
    assert highlights[1] + 5 < highlights[-1] < 255


def sound_of(path, track=0):
    """Its codec, its start, and its samples."""
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("flt", "mono")
        frames = [part for f in container.decode(audio=track) for part in resampler.resample(f)]
        samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
        return container.streams.audio[track].codec_context.name, frames[0].time, samples


def rewrite(path, folder):
    write_video(folder / "out.mkv", Video(path), Video(path), "")
    assert np.diff(times_of(folder / "out.mkv")) == pytest.approx(np.diff(times_of(path)), abs=2e-3)
    return folder / "out.mkv"


@pytest.mark.parametrize(
    ("kind", "codec", "rate"),
    [
        ("avi", "pcm_mulaw", 8000),
        ("avi", "pcm_alaw", 8000),
        ("avi", "adpcm_ima_wav", 8000),
        ("avi", "adpcm_ms", 8000),
        ("asf", "wmav2", 44100),
        ("mov", "adpcm_ima_qt", 8000),
        ("flv", "nellymoser", 8000),
        ("mpegts", "aac", 8000),
        ("mpegts", "mp2", 32000),
        ("avi", "pcm_u8", 8000),
    ],
)
def test_sound_is_kept_whatever_its_codec(rgb, tmp_path, kind, codec, rate):
    path = write(tmp_path / "x", rgb, kind, sound=[(codec, rate)])
    assert Video(path).sound_remarks() == []
    out = rewrite(path, tmp_path)
    (_, start, before), (name, new_start, after) = sound_of(path), sound_of(out)
    assert name == codec or codec not in ("aac", "mp2", "pcm_u8")
    np.testing.assert_allclose(after, before, atol=1e-4)
    assert new_start - times_of(out)[0] == pytest.approx(start - times_of(path)[0], abs=2e-3)


def test_sound_that_cannot_be_decoded_is_left_out_and_named(rgb, tmp_path):
    path = write(tmp_path / "x", rgb, "avi", sound=[("pcm_mulaw", 8000), ("pcm_alaw", 8000)])
    mulaw, unknown = (struct.pack("<HHI", tag, 1, 8000) for tag in (7, 0x7777))
    path.write_bytes(path.read_bytes().replace(mulaw, unknown))
    assert Video(path).sound_remarks() == [
        "sound track 1 cannot be decoded, and is left out of the restored video"
    ]
    np.testing.assert_allclose(sound_of(rewrite(path, tmp_path))[2], tone(8000), atol=0.02)


def test_sound_of_joined_recordings_whose_clock_starts_again(rgb, tmp_path):
    path = write(tmp_path / "x", rgb, "mpegts", sound=[("mp2", 32000)], ticks=range(25))
    path.write_bytes(path.read_bytes() * 2)
    write_video(tmp_path / "out.mkv", Video(path), Video(path), "")
    assert len(sound_of(tmp_path / "out.mkv")[2]) == len(sound_of(path)[2]) > 60000


@pytest.mark.parametrize(
    ("kind", "codec"), [("avi", "adpcm_ms"), ("mpegts", "aac"), ("asf", "wmav2"), ("mp4", "aac")]
)
def test_fuzzed_videos_are_rewritten_or_refused(rgb, tmp_path, kind, codec):
    path = write(tmp_path / "x", rgb, kind, sound=[(codec, 16000)], ticks=range(4))
    content, rng = np.fromfile(path, np.uint8), np.random.default_rng(0)
    for _ in range(int(os.environ.get("LINEAMENT_TEST_FUZZ", 60)) // 6):
        damaged = content.copy()
        damaged[rng.integers(len(content), size=30)] = rng.integers(256, size=30)
        damaged.tofile(path)
        try:
            frames = list(Video(path))
        except InputError:
            continue
        write_video(tmp_path / "out.mkv", frames, Video(path), "")


@pytest.mark.parametrize(
    "name",
    [
        "adpcm.avi",
        "b-frames.avi",
        "dvd.vob",
        "mulaw.avi",
        "plain.mp4",
        "raw.h265",
        "whole.wmv",
        "wma.wmv",
    ],
)
def test_the_named_cases(shared, tmp_path, name):
    path = shared / "data/cases/files" / name
    pace = 1 if name in ("b-frames.avi", "whole.wmv") else 0.04
    assert is_video(path)
    assert np.diff(times_of(path)) == pytest.approx([pace] * 11)
    out = rewrite(path, tmp_path)
    if name in ("adpcm.avi", "mulaw.avi", "wma.wmv", "dvd.vob"):
        np.testing.assert_allclose(sound_of(out)[2], sound_of(path)[2], atol=1e-4)
