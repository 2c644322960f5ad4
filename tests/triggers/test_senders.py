import base64
import hmac
import json
import time
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
import standardwebhooks
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from slack_sdk.signature import SignatureVerifier

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import parse
from agentsd.manifests.webhook import Webhook
from agentsd.triggers.senders import Delivery, sender_of

NOW = 1_800_000_000
KEY, OTHER = "whsec_" + base64.b64encode(b"one key").decode(), "whsec_" + base64.b64encode(b"another").decode()
JSON, FORM = "application/json", "application/x-www-form-urlencoded"
TIMED = {"header": "X-Proof", "prefix": "v0=", "timestamp_header": "X-Time", "signed": "v0:{timestamp}:{body}"}


def sender(verify, **options):
    return sender_of(Webhook(verify=verify, secret=[] if verify == "none" else "KEY", **options))


def delivery(body=b"{}", headers=(), content_type=JSON):
    return Delivery(body, {"content-type": content_type, **dict(headers)}, {})


def by_github(body, key, at):
    return {"x-hub-signature-256": "sha256=" + hmac.digest(key.encode(), body, "sha256").hex()}


def by_stripe(body, key, at):
    from stripe import WebhookSignature

    return {"stripe-signature": WebhookSignature.generate_signature_header(body.decode(), key, at)}


def by_slack(body, key, at):
    signature = SignatureVerifier(key).generate_signature(timestamp=str(at), body=body)
    return {"x-slack-request-timestamp": str(at), "x-slack-signature": signature}


def by_standard(body, key, at):
    signature = standardwebhooks.Webhook(key).sign("msg_1", datetime.fromtimestamp(at, UTC), body.decode())
    return {"webhook-id": "msg_1", "webhook-timestamp": str(at), "webhook-signature": signature}


def by_hmac(body, key, at):
    return dict(zip(("x-time", "x-proof"), by_slack(body, key, at).values(), strict=True))


def by_bearer(body, key, at):
    return {"authorization": f"Bearer {key}"}


TIMED_SENDERS = [("stripe", {}, by_stripe), ("slack", {}, by_slack), ("standard", {}, by_standard)]
TIMED_SENDERS += [("hmac", TIMED, by_hmac)]
SIGNERS = [("github", {}, by_github), *TIMED_SENDERS]
PROVERS = [*SIGNERS, ("bearer", {}, by_bearer)]


def test_the_vectors_that_github_slack_and_standard_webhooks_publish_pass():
    headers = {"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    assert sender("github").is_genuine(delivery(b"Hello, World!", headers), ["It's a Secret to Everybody"], NOW)

    command = (
        b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V"
        b"&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text="
        b"&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN"
        b"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
    )
    headers = {
        "x-slack-request-timestamp": "1531420618",
        "x-slack-signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
    }
    assert sender("slack").is_genuine(delivery(command, headers), ["8f742231b10e8888abcd99yyyzzz85a5"], 1531420618)

    for brand in ("webhook", "svix"):
        headers = {
            f"{brand}-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
            f"{brand}-timestamp": "1614265330",
            f"{brand}-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
        }
        sent = delivery(b'{"test": 2432232314}', headers)
        assert sender("standard").is_genuine(sent, ["whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"], 1614265330)


@pytest.mark.parametrize(("verify", "options", "sign"), PROVERS)
def test_any_listed_secret_proves_a_delivery_and_the_proof_is_not_kept(verify, options, sign):
    checker, body = sender(verify, **options), '{"t": "é"}'.encode()
    sent = delivery(body, sign(body, KEY, NOW))
    assert checker.is_genuine(sent, [KEY], NOW)
    assert checker.is_genuine(sent, ["", "not base64!", OTHER, KEY], NOW)
    assert not any(checker.is_genuine(sent, wrong, NOW) for wrong in ([], [""], [OTHER]))
    assert not checker.is_genuine(delivery(body), [KEY], NOW)

    private = dict.fromkeys(("cookie", "x-api-key", "cf-access-jwt-assertion", "x-amzn-oidc-data", "x-auth-key"), "k")
    kept = checker.kept_headers(sent._replace(headers={**sent.headers, **private}))
    assert not kept.keys() & private
    assert kept.keys() <= {"content-type", "webhook-id", "webhook-timestamp", "x-slack-request-timestamp", "x-time"}
    assert kept["content-type"] == JSON


def test_an_empty_secret_never_passes():
    unkeyed = base64.b64encode(hmac.digest(b"", f"a.{NOW}.{{}}".encode(), "sha256")).decode()
    standard = {"webhook-id": "a", "webhook-timestamp": str(NOW), "webhook-signature": f"v1,{unkeyed}"}
    for empty in ("", " "):
        assert not sender("github").is_genuine(delivery(headers=by_github(b"{}", empty, NOW)), [empty], NOW)
        assert not sender("stripe").is_genuine(delivery(headers=by_stripe(b"{}", empty, NOW)), [empty], NOW)
        assert not sender("bearer").is_genuine(delivery(headers=by_bearer(b"{}", empty, NOW)), [empty], NOW)
        assert not sender("standard").is_genuine(delivery(headers=standard), [empty, "whsec_", "whsec_!!"], NOW)


@given(st.sampled_from(SIGNERS), st.text(min_size=1), st.data())
def test_a_change_to_any_bit_of_the_body_is_noticed(signer, text, data):
    (verify, options, sign), body = signer, text.encode()
    checker, headers, changed = sender(verify, **options), sign(body, KEY, NOW), bytearray(body)
    changed[data.draw(st.integers(0, len(body) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    assert checker.is_genuine(delivery(body, headers), [KEY], NOW)
    assert not checker.is_genuine(delivery(bytes(changed), headers), [KEY], NOW)


ODD = ["", "soon", "nan", "1e9", "-1", "²", "9" * 5000, "é", "\xff", "t=x,v1=é", "t=,v1=", "v1,é", "v0=é", "Bearer é"]


@pytest.mark.parametrize(("verify", "options", "sign"), PROVERS)
def test_a_malformed_header_is_a_plain_refusal(verify, options, sign):
    headers = sign(b"{}", KEY, NOW)
    for name in headers:
        for odd in ODD:
            assert not sender(verify, **options).is_genuine(delivery(headers=headers | {name: odd}), [KEY], NOW)


@pytest.mark.parametrize(("verify", "options", "sign"), TIMED_SENDERS)
def test_a_signed_time_must_be_within_the_tolerance_either_way(verify, options, sign):
    sent = delivery(headers=sign(b"{}", KEY, NOW))
    passes = [sender(verify, **options).is_genuine(sent, [KEY], NOW + off) for off in (-301, -300, 300, 301)]
    assert passes == [False, True, True, False]
    assert sender(verify, tolerance="1h", **options).is_genuine(sent, [KEY], NOW + 3600)


def test_one_right_signature_among_several_is_enough_unless_it_is_of_another_scheme():
    old, new = (by_stripe(b"{}", key, NOW)["stripe-signature"].partition("v1=")[2] for key in (OTHER, KEY))
    for header, passes in ((f"t={NOW},v1={old},v1={new}", True), (f"t={NOW},v1={old},v0={new}", False)):
        assert sender("stripe").is_genuine(delivery(headers={"stripe-signature": header}), [KEY], NOW) is passes
    for checker, sign, name, gap in (
        (sender("standard"), by_standard, "webhook-signature", " "),
        (sender("hmac", **TIMED), by_hmac, "x-proof", ", "),
    ):
        old, new = sign(b"{}", OTHER, NOW), sign(b"{}", KEY, NOW)
        assert checker.is_genuine(delivery(headers=new | {name: old[name] + gap + new[name]}), [KEY], NOW)


def test_hmac_and_bearer_follow_their_options():
    signature = hmac.digest(b"k", b"{}", "sha512")
    for encoding, written in (("base64", base64.b64encode(signature).decode()), ("hex", signature.hex().upper())):
        checker = sender("hmac", header="X-Proof", algorithm="sha512", encoding=encoding)
        assert checker.is_genuine(delivery(headers={"x-proof": written}), ["k"], time.time())
    bare = sender("bearer", header="X-Pass")
    assert bare.is_genuine(delivery(headers={"x-pass": "k"}), ["k"], NOW)
    assert not bare.is_genuine(delivery(headers={"authorization": "Bearer k"}), ["k"], NOW)
    assert not sender("bearer").is_genuine(delivery(headers={"authorization": "Basic k"}), ["k"], NOW)
    assert "x-pass" not in bare.kept_headers(delivery(headers={"x-pass": "k"}))


def test_a_delivery_is_named_by_its_senders_id_or_by_the_header_that_is_chosen():
    headers = {"x-github-delivery": "g", "webhook-id": "w", "idempotency-key": "i", "x-mine": "m"}
    sent, body = delivery(headers=headers), {"id": "evt_1", "event_id": "Ev1"}
    ids = {"github": "g", "stripe": "evt_1", "slack": "Ev1", "standard": "w", "bearer": "i", "none": "i"}
    for verify, own in ids.items():
        assert sender(verify).ids(sent, body) == (own,)
        assert sender(verify, id_header="X-Mine").ids(sent, body)[0] == "m"
    assert sender("hmac", header="X-Proof").ids(sent, body) == ("i",)
    assert sender("github").ids(delivery(), body) == ()


@pytest.mark.parametrize(
    ("checker", "sign", "signature"),
    [
        (sender("slack"), by_slack, "x-slack-signature"),
        (sender("hmac", **TIMED), by_hmac, "x-proof"),
        (sender("stripe", id_header="Idempotency-Key"), by_stripe, "stripe-signature"),
    ],
)
def test_a_replay_shares_an_id_with_its_original_whatever_is_changed_outside_the_signature(checker, sign, signature):
    headers = sign(b"{}", KEY, NOW) | {"idempotency-key": "1"}
    replay = headers | {"idempotency-key": "2", signature: headers[signature] + ",v1=0"}
    later = sign(b"{}", KEY, NOW + 1) | {"idempotency-key": "3"}
    first, second, third = (set(checker.ids(delivery(headers=it), {})) for it in (headers, replay, later))
    assert (len(first & second), len(first & third)) == (1, 0)


def test_a_ping_and_a_challenge_are_greetings():
    challenge = {"type": "url_verification", "challenge": "abc"}
    assert sender("slack").greeting(delivery(), challenge) == {"challenge": "abc"}
    assert sender("github").greeting(delivery(headers={"x-github-event": "ping"}), {})["status"] == "skipped"
    assert sender("github").greeting(delivery(headers={"x-github-event": "push"}), challenge) is None
    assert sender("slack").greeting(delivery(), ["url_verification"]) is None


def test_a_body_is_read_as_its_type_says():
    wrapped = b"payload=%7B%22action%22%3A%22opened%22%7D"
    for verify, body, content_type, expected in [
        ("github", wrapped, FORM, {"action": "opened"}),
        ("slack", urlencode({"payload": '{"t": "é+&="}'}).encode(), FORM, {"t": "é+&="}),
        ("none", wrapped, FORM, {"payload": '{"action":"opened"}'}),
        ("github", b'{"payload": "[1]"}', JSON, {"payload": "[1]"}),
        ("slack", b"text=a+b&to=1&to=2&none=", FORM, {"text": "a b", "to": ["1", "2"], "none": ""}),
        ("none", b'{"t": "a\\ud83d b\\u0000c"}', "Application/JSON; charset=utf-8", {"t": "a\ufffd b\0c"}),
        (
            "none",
            b'\xef\xbb\xbf{"n": 12345678901234567890123}\r\n',
            "application/x+json",
            {"n": 12345678901234567890123},
        ),
        ("none", b'{"by": "curl"}', FORM, {"by": "curl"}),
        ("none", b"\xef\xbb\xbf[1]", "text/plain", "[1]"),
        ("none", b"", JSON, None),
    ]:
        assert sender(verify).body(delivery(body, content_type=content_type)) == expected
    for body, content_type in [
        *((it, JSON) for it in (b"{", b"NaN", b"1e999", b'"\xff"', b"[" * 100_000, b"[" * 65 + b"]" * 65)),
        *((it, FORM) for it in (b"payload=", b"payload=%ff", b"a=1&" * 1001)),
        (b"\xff", "text/plain"),
    ]:
        with pytest.raises(InvalidInput):
            sender("github").body(delivery(body, content_type=content_type))


SCALARS = st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(st.characters())


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8))
def test_a_json_body_is_read_as_any_other_json_from_outside(value):
    body = json.dumps(value).encode()
    assert repr(sender("none").body(delivery(body))) == repr(parse(body))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"verify": "stripe", "secret": []}, "needs `secret`"),
        ({"verify": "hmac"}, "needs `header`"),
        ({"verify": "github", "tolerance": "1m"}, "`tolerance` has no effect"),
        ({"verify": "stripe", "algorithm": "sha1"}, "`algorithm` has no effect"),
        ({"verify": "hmac", "header": "X", "tolerance": "1m"}, "needs `timestamp_header`"),
        ({"verify": "hmac", **TIMED, "signed": "{timestamp}"}, "once each"),
    ],
)
def test_an_option_that_would_check_nothing_is_refused(options, message):
    with pytest.raises(ValidationError, match=message):
        Webhook(**{"secret": "KEY"} | options)
