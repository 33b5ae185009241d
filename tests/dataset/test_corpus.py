import math

import pytest

from dactd.dataset import table_reader
from dactd.dataset.corpus import CorpusRow, read_corpus
from dactd.errors import DactdError

CLEAN_CSV = 'text,act,start,end\n"Ano, jistě.",S,0.5,1.25\nKdy to jede?,other_question,2,3\n'


def write_and_read_corpus(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "corpus.csv").write_bytes(text.encode(encoding))
    return read_corpus(tmp_path / "corpus.csv", **options)


def test_every_column_is_read(tmp_path):
    text = "note\taudio\tact\tfunction\tspeaker\tdialogue\tfold\tchannel\tstart\n"
    text += "x\ta/1.wav\tO\trequest/ask\teva\td\t3.0\t2\t1.5"
    row = CorpusRow(2, ("order",), "", tmp_path / "a/1.wav", ("request", "ask"), "eva", "d", "3", 2, 1.5, math.inf)
    assert write_and_read_corpus(tmp_path, text).rows == [row]


@pytest.mark.parametrize("label", ["SY", "s/y", "statement/yes_no_question", "Statement / Yes/no question"])
def test_row_may_have_two_acts(tmp_path, label):
    assert write_and_read_corpus(tmp_path, f"text,act\nano,{label}").rows[0].acts == ("statement", "yes_no_question")


def test_speaker_names_are_normalized(tmp_path):
    corpus = write_and_read_corpus(
        tmp_path, "text,act,speaker\n" + "".join(f"ano,S,{name}\n" for name in ("Eva", "EVA.", "\uff45va"))
    )
    assert {row.speaker for row in corpus.rows} == {"eva"}


def test_skipped_rows_are_counted_by_reason(tmp_path):
    corpus = write_and_read_corpus(tmp_path, "text\tact\nano\tS\nhrr\tX\nAno. | Kdy?\tS | Q\nAno. | Ne.\tS\n")
    assert (len(corpus.rows), corpus.skipped) == (1, {"marked X": 1, "several sentences": 2})


@pytest.mark.parametrize(
    "exported_text",
    [
        "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
        CLEAN_CSV.replace("\n", "\r"),
        CLEAN_CSV.replace("ě", "e\u030c"),
        "sep=;\nText;ACT;Start;End;;\nAno, jistě.;s;0,5;1,25;;\n;;;;;\n\nKdy to jede?;Other_Question;2,00;3,00;;",
        'My corpus\n\n act \t text\tend\tstart\nS \t"Ano,\njistě."\t1.25\t.5\nQ\t Kdy\u00a0to jede? \t3\t2\n',
    ],
)
def test_spreadsheet_exports_are_parsed(tmp_path, exported_text):
    assert [
        (row.text, row.acts, row.start, row.end) for row in write_and_read_corpus(tmp_path, exported_text).rows
    ] == [
        ("Ano, jistě.", ("statement",), 0.5, 1.25),
        ("Kdy to jede?", ("other_question",), 2, 3),
    ]


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16"])
def test_non_utf8_input_requires_the_encoding_option(tmp_path, encoding):
    with pytest.raises(DactdError, match=f"--encoding {encoding}"):
        write_and_read_corpus(tmp_path, CLEAN_CSV, encoding)
    assert read_corpus(tmp_path / "corpus.csv", encoding=encoding).rows[0].text == "Ano, jistě."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("text,act\nano,S\n\nne,statment\nne,Z", "row 4: 'statment' is not an act. Did you mean 'statement'.*row 5"),
        ("text,act\nano,", "row 2: act is empty"),
        ("text,act,function\nano,S,agre", "row 2: 'agre' is not a function"),
        ("text,act\n,S", "row 2: text and audio are both empty"),
        ("act,text\nS,Ano, jistě", "row 2 has more cells"),
        ('act,text\nS,"ano\nS,ne\n', "row 2: a quotation mark is never closed"),
        ("audio,act,start,end\na.wav,S,2,1", "row 2: start is 2 and end is 1"),
        ("audio,act,start\na.wav,S,0:12", "row 2: start is '0:12'"),
        ("audio,act,end\na.wav,S,nan", "row 2: end is 'nan'"),
        ("audio,act,channel\na.wav,S,0", "row 2: channel is '0'"),
        ("text,act,Act\nano,S,Q", "two columns named 'act'"),
        ("sentence,label\nano,S", "no header"),
        ("", "no header"),
        ("text,act\nhrr,X", r"no usable rows \(1 skipped"),
    ],
)
def test_error_message_includes_the_row_number(tmp_path, text, message):
    with pytest.raises(DactdError, match=message):
        write_and_read_corpus(tmp_path, text)


def test_missing_audio_error_includes_the_row_number(tmp_path):
    (tmp_path / "here.wav").touch()
    with pytest.raises(DactdError, match=r"row 3: the audio file .*gone.wav does not exist.*--audio-dir"):
        write_and_read_corpus(tmp_path, "audio,act\nhere.wav,S\ngone.wav,S").check_audio_files()


def test_oversized_table_is_rejected(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(table_reader.MAX_BYTES + 1)
    with pytest.raises(DactdError, match="larger than 128 MB"):
        read_corpus(tmp_path / "huge.csv")
