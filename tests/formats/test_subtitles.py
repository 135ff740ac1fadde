import zipfile
from pathlib import Path

import pytest
from reading import CASES, outcomes, read

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.parallel import read_parallel

pytestmark = pytest.mark.usefixtures("nodemt")  # for its working folder

A, B, C, D = (1, 3, "a"), (3, 4.5, "b"), (6, 9, "c"), (11, 12, "d")


def subrip(*cues, delay=0):
    def time(seconds):
        return f"00:00:{seconds + delay:06.3f}".replace(".", ",")

    return "".join(
        f"{n}\n{time(start)} --> {time(end)}\n{text}\n\n" for n, (start, end, text) in enumerate(cues, 1)
    )


def paired(source, target):
    Path("en").write_text(source, "utf-8")
    Path("es").write_text(target, "utf-8")
    return outcomes(read_parallel(Path("en"), Path("es")))


def same(letters):
    return ["unaligned" if letter == "-" else (letter, letter) for letter in letters]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (subrip(A, B, C, D, delay=0.2), "abcd"),
        (subrip(D, C, B, A), "abcd"),
        (subrip(A, C, D), "a-cd"),
        (subrip((0, 0.5, "advert"), A, B, C), "abc--"),
        (subrip(A, B, (6, 8.3, "c1"), (8.3, 9, "c2"), D), "ab-d--"),
        (subrip(A, B, (6, 7, "c1"), D), "ab-d-"),
    ],
    ids=["drift", "order", "lost", "added", "split", "short"],
)
def test_cues_are_paired_by_time(target, expected):
    assert paired(subrip(A, B, C, D), target) == same(expected)


@pytest.mark.parametrize("delay", [1, 1.9, 2, 30])
def test_a_delayed_file_is_refused_even_if_its_cues_meet_their_neighbours(delay):
    cues = [(2 * n, 2 * n + 1.8, n) for n in range(10)]
    with pytest.raises(InputError, match="timed differently"):
        paired(subrip(*cues), subrip(*cues, delay=delay))


def test_webvtt_and_subrip_give_only_what_is_said():
    webvtt = """WEBVTT - a title\nKind: captions\n\nSTYLE\n::cue { color: red }\n
intro\n00:01.000 --> 00:03.000 align:start\n<v Ana><i>Tea</i> &amp;\n<00:02.000>milk\n
NOTE check\nthis\n\n00:03.000 --> 00:04.500\n1984\n\n00:06.000 --> 00:09.000\nNOTE this\n"""
    other = subrip(
        (1, 3, '{\\an8}<font color="red">Té</font> y\n\nleche'), (3, 4.5, "1984"), (6, 9, "1 < 2 > 0")
    )
    assert paired(webvtt, "My film\n\n" + other.replace("1984\n\n", "1984\n")) == [
        ("Tea & milk", "Té y leche"),
        ("1984", "1984"),
        ("NOTE this", "1 < 2 > 0"),
    ]


@pytest.mark.parametrize("broken", ["00:00:03,000 -> 00:00:04,500\n", "00:00:03,000 --> 00:\n", ""])
def test_damaged_times_are_refused(broken):
    with pytest.raises(InputError, match="es, line 5: a cue's times"):
        paired(subrip(A, B, C), subrip(A, B, C).replace("00:00:03,000 --> 00:00:04,500\n", broken))


def test_subtitles_are_not_taken_for_lines_or_for_a_table():
    with pytest.raises(InputError, match="en holds subtitles"):
        paired(subrip(A), "1\n2\n3\n4\n")
    with pytest.raises(InputError, match="no SubRip or WebVTT cue"):
        paired(*["[Script Info]\n[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,,Tea\n"] * 2)
    with pytest.raises(InputError, match="is a subtitle file"):
        read(CASES / "srt-sides/film.en", columns=["en", "es"])


def test_a_zip_of_two_subtitle_files():
    with zipfile.ZipFile("film.zip", "w") as archive:
        for code in ("en", "es"):
            archive.writestr(f"film.{code}.srt", subrip((1, 2, code)))
    assert read(Path("film.zip")) == [("en", "es")]


def test_score_refuses_subtitles_with_other_cues(nodemt):
    paired(subrip(A, B, C), subrip(A, B, D))
    result = nodemt("score", "--sys", "en", "--ref", "es")
    assert result.code == 2
    assert "en, line 10: es has no cue" in result.err
