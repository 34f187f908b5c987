"""The library's messages, in the words of someone who has only the command and their own columns."""

import re
from typing import Any

from replication.reporting.request import Request


def for_the_command(message: Any, request: Request) -> str:
    treatment = repr(request.treatment)
    phrases = {
        r"target='(\w+)'": r"--target \1",
        r" or (lower |raise )?(min_node_size|max_samples)": "",
        r" \(in Python, [^)]*\)|\. For one cohort, call .*": "",
        r"(?<=aise )n_estimators": "--trees",
        r"(?<!')\b[wz]_hat\b": "--propensity",
        r"pass them as clusters": "name the column of their ids with --clusters",
        r"(Leave it|leave that covariate) out( of X)?(?! of)": r"\1 out with --exclude",
        r"Leave it out of controls": "Leave it out of --controls",
        r"column ('[^']*') of z\b": r"the instrument \1",
        r"^(time|clusters|strata|controls)(?= (must|holds|make) )": r"--\1",
        r"\bz does not move w\b": "the instrument does not move the treatment",
        r"first treated period on$": r"\g<0>. For fixed effects, pass --cross-section, with both columns as --strata",
    }
    text = str(message)
    for phrase, replacement in phrases.items():
        text = re.sub(phrase, replacement, text)
    return re.sub(r"(?<!')\bw(?= (must|to 1) )", lambda _: treatment, text)
