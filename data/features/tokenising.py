"""Text to tokens and back, in ops that stock TF Serving has."""

import base64
import hashlib
import io
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import tensorflow as tf
import tensorflow_text
from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer

from recurra.limits import TOKEN_END

_BETWEEN_COLUMNS = "<next column>"  # No tokeniser yields it, as it holds a space.
_SUBWORD_SPACE = "▁"
_CHARACTERS_A_SUBWORD = 400  # Of training text, so that each is seen often enough.
_MOST_SUBWORDS = 8000

# Scripts written without spaces have no words to split, so each character is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_STANDS_ALONE = rf"([{_UNSPACED}]|[^\p{{L}}\p{{M}}\p{{N}}\s])"
_WORD = rf"(?:[^\P{{L}}{_UNSPACED}]|[\p{{M}}\p{{N}}])+|[^\s\p{{Z}}]\p{{M}}*"


class Tokeniser:
    """For text that a model reads: it drops what seldom matters, such as a word's case.

    `kind` is as `data.tokens`. `subwords` is SentencePiece's model, in base64.
    """

    def __init__(self, kind: str, subwords: str | None = None) -> None:
        self.kind = kind
        self.state = {"tokens": kind, "subwords": subwords}
        self._subwords = base64.b64decode(subwords or "")

    @classmethod
    def fit(cls, kind: str, texts: Sequence[str], earlier: dict[str, Any] | None) -> Self:
        if earlier:
            return cls(earlier["tokens"], earlier["subwords"])
        if kind != "subword":
            return cls(kind)
        normal = cls(kind).normalised(tf.constant(texts, tf.string)).numpy()
        return cls(kind, _learn_subwords([text.decode() for text in normal]))

    def __call__(self, texts: Sequence[tf.Tensor], strip: bool = True) -> tf.RaggedTensor:
        """The tokens [B, None] of one or more text columns [B]."""
        parts: list[tf.RaggedTensor] = []
        for text in texts:
            if parts:
                between = tf.fill([tf.size(text), 1], _BETWEEN_COLUMNS)
                parts.append(tf.RaggedTensor.from_tensor(between))
            parts.append(self._split(self.normalised(text, strip)))
        return parts[0] if len(parts) == 1 else tf.concat(parts, axis=1)

    def normalised(self, text: tf.Tensor, strip: bool = True) -> tf.Tensor:
        if self.kind == "word":
            text = tensorflow_text.case_fold_utf8(text)
            return tf.strings.regex_replace(text, _STANDS_ALONE, r" \1 ")
        if self.kind == "subword":  # One space before each word, so that it splits alike anywhere.
            text = tf.strings.strip(tensorflow_text.case_fold_utf8(text))
            return tf.strings.regex_replace(text, r"\s*(\S+)", r" \1")
        if self.kind == "given":
            return text
        text = tensorflow_text.normalize_utf8(text, "NFKC")
        return tf.strings.strip(text) if strip else text

    def keys(self, tokens: tf.Tensor) -> tf.Tensor:
        """The tokens as a vocabulary lists them."""
        return tensorflow_text.case_fold_utf8(tokens) if self.kind == "given" else tokens

    def _split(self, text: tf.Tensor) -> tf.RaggedTensor:
        if self.kind == "char":
            return tf.strings.unicode_split(text, "UTF-8")
        if self.kind == "subword":
            return _in_subwords(_valid(text), self._subwords)
        return located_tokens(text).tokens if self.kind == "given" else tf.strings.split(text)


class Lossless(Tokeniser):
    """For text that a model writes: its tokens join up again, with their case and spacing."""

    def normalised(self, text: tf.Tensor, strip: bool = True) -> tf.Tensor:
        return tensorflow_text.normalize_utf8(_valid(text), "NFC")

    def joined(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        text = tf.strings.reduce_join(tokens, 1, separator=" " if self.kind == "space" else "")
        if self.kind == "subword":
            text = tf.strings.regex_replace(text, _SUBWORD_SPACE, " ")
        return text

    def _split(self, text: tf.Tensor) -> tf.RaggedTensor:
        if self.kind != "word":
            return super()._split(text)
        # A word owns the space before it.
        marked = tf.strings.regex_replace(text, rf"(?s) ?(?:{_WORD})|.", rf"\0{TOKEN_END}")
        return tf.strings.split(marked, TOKEN_END)[:, :-1]


class Located(NamedTuple):
    text: tf.Tensor  # [B]: what the offsets count characters of.
    tokens: tf.RaggedTensor
    ends: tf.RaggedTensor


def located_tokens(text: tf.Tensor) -> Located:
    """Words and marks as they were written. Text with TOKEN_END after each token is taken as split.

    Such tokens are located as if one space stood between them.
    """
    text = _valid(text)
    marked = tf.where(
        tf.strings.regex_full_match(text, f"(?s).*{TOKEN_END}"),
        tf.strings.regex_replace(text, TOKEN_END, f"{TOKEN_END} "),
        tf.strings.regex_replace(
            tf.strings.regex_replace(text, TOKEN_END, " "), _WORD, rf"\0{TOKEN_END}"
        ),
    )
    with_spaces = tf.strings.split(marked, TOKEN_END)[:, :-1]
    sizes = tf.strings.length(with_spaces, "UTF8_CHAR")
    ends = tf.RaggedTensor.from_tensor(tf.cumsum(sizes.to_tensor(), 1), sizes.row_lengths())
    tokens = tf.strings.regex_replace(with_spaces, r"^[\s\p{Z}]+", "")
    return Located(tf.strings.reduce_join(with_spaces, 1), tokens, ends)


def dense(tokens: tf.RaggedTensor, values: tf.Tensor) -> tf.Tensor:
    """Something for each token as [B, T, ...], padded with zeros or "". T is at least 1."""
    T = tf.maximum(tf.reduce_max(tokens.row_lengths()), 1)
    rest = values.shape[1:].as_list()
    padded = tokens.with_flat_values(values).to_tensor(shape=tf.stack([tokens.nrows(), T, *rest]))
    return tf.ensure_shape(padded, [None, None, *rest])


def _valid(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")


def _in_subwords(text: tf.Tensor, model: bytes) -> tf.RaggedTensor:
    """The library's class leaves its model unnamed, and setting a seed then deletes it."""
    ops = gen_sentencepiece_tokenizer
    handle = ops.sentencepiece_op(model=model, shared_name=hashlib.sha256(model).hexdigest())
    pieces, splits = ops.sentencepiece_tokenize_op(
        handle, text, 0, 1.0, add_bos=False, add_eos=False, reverse=False, out_type=tf.string
    )
    return tf.RaggedTensor.from_row_splits(pieces, splits, validate=False)


def _learn_subwords(texts: Sequence[str]) -> str:
    """By byte-pair encoding. A character that it lacks becomes a token of its own."""
    import sentencepiece

    whole, model = "\n".join(texts), io.BytesIO()
    merges = min(_MOST_SUBWORDS, max(100, len(whole) // _CHARACTERS_A_SUBWORD))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=filter(None, whole.splitlines()),
        model_writer=model,
        model_type="bpe",
        vocab_size=len(set(whole)) + merges,
        hard_vocab_limit=False,
        character_coverage=1.0,
        max_sentence_length=1 << 20,
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    return base64.b64encode(model.getvalue()).decode()
