"""Media in tables, in class folders, under a pattern and beside their transcripts."""

import json
import tracemalloc
import zipfile

import numpy as np
import pytest
from media_files import beeps, midi, mp4, picture, strokes, wav
from scipy.io import savemat

from recurra.data.cache import Cache
from recurra.data.digest import digest_files
from recurra.errors import InputError
from recurra.media.music import pitches_of
from recurra.pipeline.access import with_allowed_files
from recurra.pipeline.bundles import bundle
from recurra.pipeline.job_file import files_read, load_job, parse_job
from recurra.pipeline.starter import start_job
from recurra.pipeline.tasks import task_module

SOUNDS = {f"{word}_{n}": wav(beeps([word], seed=n)) for word in ("high", "low") for n in range(4)}
FRAMES = np.full((3, 16, 16, 3), 99, np.uint8)


def read(task, cache=None, **data):
    job = load_job({"name": "a", "task": task, "data": data})
    cache = cache and Cache(cache, digest_files(files_read(job))["files"])
    return task_module(task, "examples").read(job, cache)


def pairs(splits):
    return sorted((e.input, e.target) for e in [*splits.train, *splits.validation])


def test_a_table_class_folders_and_a_pattern_give_the_same_records(write, tmp_path):
    for name, content in SOUNDS.items():
        write(f"flat/{name}.WAV", content)
        write(f"sorted/{name[:-2]}/{name[-1]}.wav", content)
    write("flat/README.txt", "Beeps.")
    write("flat/._low_0.WAV", "left by macOS")
    write("sorted/low/cover.jpg", picture(FRAMES[0], "JPEG"))
    table = write("t.csv", "path,kind\n" + "".join(f"flat\\{n}.WAV,{n[:-2]}\n" for n in SOUNDS))
    expected = sorted((content, name[:-2]) for name, content in SOUNDS.items())
    assert pairs(read("classify", train=table, input="path", target="kind")) == expected
    assert pairs(read("classify", train=tmp_path / "sorted")) == expected
    assert pairs(read("classify", train=tmp_path / "sorted/*/*.wav")) == expected
    assert pairs(read("classify", train=tmp_path / "flat", pattern="{label}_*")) == expected

    by_take = read("classify", train=tmp_path / "flat", pattern="{label}_{take}.WAV", group="take")
    assert len({e.group for e in by_take.validation} & {e.group for e in by_take.train}) == 0
    with pytest.raises(InputError, match=r"flat/high_0.WAV has no 'label'.*data.pattern"):
        read("classify", train=tmp_path / "flat")
    with pytest.raises(InputError, match=r"high_0.WAV does not fit data.pattern"):
        read("classify", train=tmp_path / "flat", pattern="{label}-*")
    with pytest.raises(InputError, match="no column 'lable'"):
        read("classify", train=tmp_path / "flat/*", pattern="{label}_*", target="lable")
    for name, cause in {"9.m4a": "is not WAV", "8.webm": "is no sound file"}.items():
        write(f"sorted/low/{name}", b"")
        with pytest.raises(InputError, match=rf"{name}.* {cause}"):
            read("classify", train=tmp_path / "sorted")


def test_a_glob_through_deeper_folders_has_no_clear_labels(write, tmp_path):
    for name, content in SOUNDS.items():
        write(f"deep/{name[:-2]}/speaker{name[-1]}/a.wav", content)
    assert read("classify", train=tmp_path / "deep").train.label_counts().keys() == {"high", "low"}
    with pytest.raises(InputError, match="is unclear"):
        read("classify", train=tmp_path / "deep/**/*.wav")


def test_texts_that_end_like_files_stay_texts(write):
    rows = ["see a.jpg,x", *(f"http://example.org/{n}.png,{'xy'[n % 2]}" for n in range(9))]
    table = write("t.csv", "\n".join(["text,label", *rows]))
    assert read("classify", train=table, input="text", target="label").columns.kind == "text"
    with pytest.raises(InputError, match="holds text"):
        read("transcribe", train=table, input="text", target="label")


def test_what_is_spoken_comes_from_transcripts_that_the_digest_covers(write, tmp_path):
    texts = {write(f"said/{name}.txt", name[:-2]) for name in list(SOUNDS)[1:]}
    for name, content in SOUNDS.items():
        write(f"said/{name}.wav", content)
    data = {"train": tmp_path / "said", "input": "text", "target": "file"}
    assert pairs(read("translate", **data)) == sorted(
        ((t.stem[:-2],), SOUNDS[t.stem]) for t in texts
    )
    job = load_job({"name": "a", "task": "translate", "data": data})
    assert texts < set(files_read(job)["train"])


def test_a_frame_lists_files_from_the_working_folder(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [
        write(f"a/{name}.wav", content).relative_to(tmp_path) for name, content in SOUNDS.items()
    ]
    frame = {"path": list(map(str, paths)), "label": [name[:-2] for name in SOUNDS]}
    found = pairs(read("classify", train=frame, input="path", target="label"))
    assert found == sorted((content, name[:-2]) for name, content in SOUNDS.items())


def test_a_damaged_or_missing_file_is_named(write):
    write("a.wav", SOUNDS["low_0"])
    write("b.wav", SOUNDS["low_0"][:-500])
    for name, cause in {"b.wav": "it is cut short", "c.wav": "which the data lists"}.items():
        table = write("t.csv", f"path,label\na.wav,x\n{name},y\n")
        with pytest.raises(InputError, match=rf"{name}.*{cause}"):
            read("classify", table.parent / "cache", train=table, input="path", target="label")


def test_transcripts_lie_beside_their_images_or_in_their_names(write, tmp_path):
    for name, text in {
        "p1/a.bin": "T B\r\n",
        "p1/b": "\ufeffü",
        "p2/a.v2": "I",
        "p2/a": None,
    }.items():
        write(f"lines/{name}.png", picture(strokes("TB")))
        if text:
            write(f"lines/{name.removesuffix('.bin')}.gt.txt", text)
    splits = read("transcribe", train=tmp_path / "lines")
    assert [target for _, target in pairs(splits)] == [["I"], ["T B"], ["ü"]]
    assert splits.train.facts["notes"][0].startswith("lines/p2/a.png has no transcript")

    for name in ("yes_no", "no"):
        write(f"named/{name}.wav", SOUNDS["low_0"])
    named = read("transcribe", train=tmp_path / "named", pattern="{text}")
    assert [target for _, target in pairs(named)] == [["no"], ["yes no"]]
    with pytest.raises(InputError, match="nor has any other file"):
        read("transcribe", train=tmp_path / "named")


def test_folders_of_frames_need_their_kind_and_travel_whole(write, tmp_path):
    clips = [f"{label}/{n}" for label in "ab" for n in range(2)]
    frames = {write(f"clips/{c}/{t}.png", picture(FRAMES[t])) for c in clips for t in range(3)}
    with pytest.raises(InputError, match="kind to image or to video"):
        read("classify", train=tmp_path / "clips")
    table = write("t.csv", "clip,label\n" + "".join(f"clips/{c},{c[0]}\n" for c in clips))
    for data in (
        {"train": tmp_path / "clips", "kind": "video"},
        {"train": table, "input": "clip", "target": "label"},
    ):
        data |= {"height": 8}
        np.testing.assert_array_equal(read("classify", **data).train[0].input, FRAMES[:, :8, :8])
        job = load_job({"name": "a", "task": "classify", "data": data})
        assert frames <= set(files_read(job)["train"])
        bundle(job.data.train, job.data.columns(), tmp_path / "upload.zip")
        assert sum(".png" in n for n in zipfile.ZipFile(tmp_path / "upload.zip").namelist()) == 12


def test_a_submitted_table_cannot_list_media_outside_the_data_folders(write, tmp_path):
    write("secret", SOUNDS["low_0"])
    write("open/a.wav", SOUNDS["low_0"])
    data = {"input": "path", "target": "label", "train": write("open/a.csv", "path,label\na.wav,x")}
    data["test"] = write("open/b.csv", "path,label\n../secret,x")
    with pytest.raises(InputError, match="outside the service's data folders"):
        with_allowed_files(
            parse_job({"name": "a", "task": "classify", "data": data}), tmp_path / "open", []
        )


def test_piano_rolls_bring_their_own_splits(write, tmp_path):
    pieces = {
        "train": [[[60], [], [62, 65]], [[70]] * 4],
        "valid": [[[61], [61]]],
        "test": [[[], [63]]],
    }
    cells = {f"{name}data": np.empty(len(each), object) for name, each in pieces.items()}
    for name, each in pieces.items():
        for number, piece in enumerate(each):
            cells[f"{name}data"][number] = np.array([np.isin(range(21, 109), s) for s in piece]) * 1
    savemat(tmp_path / "rolls.mat", cells)
    document = write("rolls.json", json.dumps(pieces))
    for file, name in {document: "train", tmp_path / "rolls.mat": "traindata"}.items():
        splits = read("generate", train=file, input=name).by_name().values()
        assert [[pitches_of(e.input) for e in split] for split in splits] == list(pieces.values())


def test_decoded_sounds_are_cached_and_not_all_held(write, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(400):
        write(f"many/{number % 2}/{number}.wav", wav(rng.uniform(-0.5, 0.5, 100_000)))
    tracemalloc.start()
    splits = read("classify", tmp_path / "cache", train=tmp_path / "many")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 400 * 200_000 / 2
    example = splits.validation[-1]
    assert example.input == (tmp_path / example.place.file).read_bytes()


@pytest.mark.parametrize(
    ("files", "task", "keys"),
    [
        ({f"{n[:-2]}/{n}.wav": c for n, c in SOUNDS.items()}, "classify", {"target": "label"}),
        ({f"{n}.wav": c for n, c in SOUNDS.items()}, "classify", {"pattern": "{label}_*"}),
        ({f"{n % 2}/{n}.mp4": None for n in range(6)}, "classify", {"target": "label"}),
        ({f"{n}.mid": midi([(60, 0, 1)]) for n in range(3)}, "generate", {"input": "file"}),
        (
            {f"{'_'.join(f'{n:04b}')}.wav": SOUNDS["low_0"] for n in range(12)},
            "transcribe",
            {"pattern": "{text}"},
        ),
        (
            {f"{n}.png": picture(strokes("T")) for n in range(3)}
            | {f"{n}.gt.txt": "a line" for n in range(3)},
            "transcribe",
            {"target": "text"},
        ),
    ],
    ids=["folders", "pattern", "video", "midi", "words", "lines"],
)
def test_init_writes_a_job_that_reads_the_folder(write, tmp_path, files, task, keys):
    for name, content in files.items():
        write(f"media/{name}", content or mp4(FRAMES))
    started = start_job(None, str(tmp_path / "media"), str(tmp_path / "job.yaml"), [])
    assert (started["job"]["task"], started["to_fill_in"]) == (task, {})
    assert keys.items() <= started["job"]["data"].items()
    splits = task_module(task, "examples").read(load_job(tmp_path / "job.yaml"))
    assert len(splits.train) + len(splits.validation) == sum(".txt" not in n for n in files)
