"""Taking API keys and passwords out of text before it reaches a prompt or a cache."""

import re
from functools import lru_cache

REDACTED = "[redacted]"

_NAME = (
    r"(?:api|access|secret|private|signing|license|app)[ _-]?key(?:[_-]?id)?|secret|passw(?:or)?d"
    r"|passphrase|totp|(?<=[_-])(?:pass|pwd)(?!\W{1,4}(?:yes|no|true|false)\b)|credentials?"
    r"|signature(?!\W{1,4}(?-i:[a-z]+)(?![\w+/=-]))"  # Not "signature: rising".
)
# A value runs to its closing quote, or else to the next space or separator.
_VALUE = r"""(?:(?<=")[^"\n]+|(?<=')[^'\n]+|[^\s"'&,;]+)"""
_ASSIGNED = r"""\\?["']?[ \t]{0,40}(?:=>|[:=])[ \t]{0,40}\\?["']?"""
# `token: ETH` and `sort_key=price` are no secrets, so vague names need a value that looks like one.
_LOOKS_OPAQUE = r"(?=[\w.~+/=-]{0,200}\d)(?=[\w.~+/=-]{16})"
_OPAQUE = rf"{_LOOKS_OPAQUE}[\w.~+/=-]+"
_NO_NUMBER = r"(?![-+]?[\d.]++(?:e[-+]?\d+)?(?![\w-]))"
# A token is often a coin, and a key a sort key. Their symbols, slugs and addresses must pass, so a
# credential under them needs a long unbroken run.
_VAGUE_PARENT = r"(?:tokens?|key|cookie)\.(?!(?:mint|contract|\w{0,40}address)\b)"
_RANDOM = r"(?!0x[\da-f]{40}\b)(?=[\w.~+/=-]{0,200}?(?:[a-z\d]{16}|[\da-f]{8}(?:-[\da-f]{4}){3}))"
_FIELD = rf"[\w.-]{{1,80}}{_ASSIGNED}{_NO_NUMBER}{_LOOKS_OPAQUE}"

_AFTER_A_NAME = re.compile(
    "|".join(
        (
            r"(?P<header>authorization" + _ASSIGNED + r"(?:(?:bearer|basic|token) +)?)" + _VALUE,
            rf"(?P<within>(?:keys|cookies)\.{_FIELD}|{_VAGUE_PARENT}{_FIELD}{_RANDOM}){_VALUE}",
            rf"(?P<cookie>(?-i:[Cc]ookie){_ASSIGNED})[\w.-]{{1,80}}=[^\"'\n]+",
            rf"(?P<named>(?:{_NAME}){_ASSIGNED}){_VALUE}",
            rf"(?P<vague>(?:token|key|auth|sign|cookie){_ASSIGNED}|\bbearer +){_OPAQUE}",
            rf"(?P<path>(?:{_NAME})s?(?:\.[\w.-]{{1,80}})?{_ASSIGNED}){_OPAQUE}",
            rf"(?P<spoken>(?:{_NAME}|token) +(?:is +)?[\"']?){_OPAQUE}",
            rf"(?P<flag>--(?:password|passphrase|secret|api-?key) +[\"']?){_VALUE}",
            r"(?P<url>://[^\s:/@]{0,200}:)[^\s/]{1,200}(?=@)",
            r"(?P<hook>hooks\.slack\.com/services/|/api/webhooks/)[\w/-]{20,}",
            r"(?P<phrase>(?:mnemonic|seed[ _-]?phrase)" + _ASSIGNED + r")[a-z]+(?: [a-z]+){11,23}",
        )
    ),
    re.IGNORECASE,
)
# Trying the names at every character is slow, so only the lines with one of these are tried.
_CUE = re.compile(
    r"key(?:\S| +[:=]| +(?:is )?\S{16})|-key|apikey|secret|pass|pwd|sign(?!al)|credential"
    r"|token|auth|cookie|bearer|://|hooks|mnemonic|seed|totp"
)
# A key of an object is surer than a word in prose, so it gives away any value under it.
_SECRET_KEY = re.compile(
    r"\b(?:(?:api|access|secret|private|signing|license|app) ?key|secret|passw(?:or)?d|pwd"
    r"|passphrase|credential|mnemonic|seed ?phrase|(?:db|user|smtp|redis|admin) pass"
    r"|(?:access|refresh|auth|api|bot|session|bearer) ?token)s?\b|^(?:auth|pass)$"
)
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_BY_SHAPE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----"
    r"(?:(?s:(?!-----).){0,8000}+-----END [A-Z ]{0,50}-----"
    r"|(?:(?:\s|\\[nr])++(?:[\w+/=]{20,}|[\w+/=]++(?![^\r\n])))*+)"  # A block that was cut short
    r"|(?<![\w-])(?=[\w:-]{11})(?:"
    r"(?:sk|pk|rk)[-_](?=[\w-]{0,200}[\dA-Z])"  # OpenAI, Anthropic, Stripe
    r"(?=[\w-]{0,200}(?:[A-Z]|[a-z\d]{13}))[\w-]{16,}"  # But not a slug of short words.
    r"|(?:gh[pousr]|github_pat|hf|gsk|npm)_\w{20,}|(?:xox[a-z]|glpat|xai|pplx)-[\w-]{10,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|PK[A-Z0-9]{18,24}\b"  # AWS, Google, Alpaca
    r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*|\d{8,10}:AA[\w-]{30,}"  # JSON web tokens, Telegram bots
    # Exchanges issue bare random strings. Hashes have one letter case, and addresses are shorter.
    r"|(?=[a-z0-9]{0,40}[A-Z])(?=[A-Z0-9]{0,40}[a-z])(?=[A-Za-z]{0,60}\d)[A-Za-z0-9]{48,}"
    r")",
    re.ASCII,
)


def scrub(text: str) -> str:
    """`text` with whatever looks like a credential replaced, by its shape or by its name.

    Every line keeps its number.
    """
    text = _BY_SHAPE.sub(lambda found: REDACTED + "\n" * found[0].count("\n"), text)
    return "\n".join(map(_without_named, text.split("\n")))


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether whatever stands under this key is a credential."""
    return bool(_SECRET_KEY.search(_WORD_BREAK.sub(" ", name[:200]).lower()))


def quotable(text: str) -> str:
    """The start of `text`, for an error. It is scrubbed before the cut, which could hide a cue."""
    return scrub(text[:400])[:40]


@lru_cache(maxsize=4096)
def holds_keys(name: str) -> bool:
    """Whether the fields under this key may each be a credential, as in `keys.binance`."""
    word = _WORD_BREAK.sub(" ", name[-200:]).lower().rpartition(" ")[2]
    return word.removesuffix("s") in ("token", "key", "cookie")


@lru_cache(maxsize=4096)
def is_cue(name: str) -> bool:
    """Whether this key may give away a text under it that `scrub` alone would pass."""
    return bool(_CUE.search(f"{name.lower()}="))


def scrub_named(name: str, text: str) -> str:
    """`scrub` for the text under a key, whose name may be what gives it away."""
    if is_cue(name):
        for found in _AFTER_A_NAME.finditer(f'{name}="{text[:400]}"'):
            if found.start() < len(name):
                return REDACTED
    return scrub(text)


def _without_named(line: str) -> str:
    if not _CUE.search(line.lower()):
        return line
    return _AFTER_A_NAME.sub(lambda found: found[found.lastgroup or 0] + REDACTED, line)
