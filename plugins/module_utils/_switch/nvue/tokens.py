"""How long an API token lasts. NVUE's are JSON Web Tokens, which state their own end."""

from __future__ import annotations

import base64
import json

from ..._errors import Refused

RENEWAL = "give username and password, which take over from a token, or a new token"


def expiry_of(token: str) -> float | None:
    """None for a token that does not tell. The signature is the switch's to check."""
    try:
        return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (IndexError, KeyError, TypeError, ValueError):
        return None


def check_lifetime(left: float, confirm_timeout: int | None, apply_timeout: int) -> list[str]:
    """Refuse a change that the token is unlikely to see through. Gives a warning for one that it may not."""
    ends = f"the token expires in {max(0.0, left) / 60:.0f} min"
    # A window's default timer is a little longer than a new token's life, and most windows end long before it.
    if left < max(apply_timeout, (confirm_timeout or 0) / 2):
        raise Refused(
            f"{ends}, too soon to apply this change and then confirm or undo it; {RENEWAL} "
            "(`system api token-expiration` sets its life). Nothing was changed"
        )
    if left < (confirm_timeout or 0):
        return [f"{ends}, before the change's deadline. After that it cannot be confirmed, and the switch undoes it"]
    return []
