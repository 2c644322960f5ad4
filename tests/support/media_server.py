"""Speech, transcripts and images on loopback, in the shapes of OpenAI's, Mistral's and Gemini's APIs."""

import base64
import io
import wave
from contextlib import asynccontextmanager
from types import SimpleNamespace

from aiohttp import web
from aiohttp.test_utils import RawTestServer

PNG = b"\x89PNG\r\n\x1a\n picture"


def recording(seconds):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 24_000, 0, "NONE", ""))
        sound.writeframes(bytes(48_000 * seconds))
    return file.getvalue()


SOUND = recording(3)


def _text(content):
    return base64.b64encode(content).decode()


def _answer(path, body):
    if path.endswith("/audio/speech"):
        if "voxtral" in body["model"]:
            return web.json_response({"audio_data": _text(SOUND)})
        return web.Response(body=SOUND, content_type="audio/wav")
    if path.endswith("/audio/transcriptions"):
        return web.json_response({"text": "Hello there"})
    if path.endswith("/images/generations"):
        usage = {"input_tokens": 10, "output_tokens": 1000, "total_tokens": 1010}
        usage["input_tokens_details"] = {"text_tokens": 10, "image_tokens": 0}
        counted = {"usage": usage} if "gpt-image" in body.get("model", path) else {}
        return web.json_response({"created": 1, "data": [{"b64_json": _text(PNG)}]} | counted)
    if path.endswith("/embeddings"):
        data = [{"object": "embedding", "index": 0, "embedding": [0.6, 0.8]}]
        return web.json_response({"data": data, "model": "m", "usage": {"prompt_tokens": 4, "total_tokens": 4}})
    if path.endswith(":batchEmbedContents"):
        return web.json_response({"embeddings": [{"values": [0.6, 0.8]}]})
    if path.endswith(":generateContent"):
        media_type, content = ("audio/L16;codec=pcm;rate=24000", SOUND[44:]) if "tts" in path else ("image/png", PNG)
        parts = [{"inlineData": {"mimeType": media_type, "data": _text(content)}}]
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 1000, "totalTokenCount": 1010}
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        return web.json_response({"candidates": [candidate], "usageMetadata": usage})
    return web.json_response({"error": {"message": f"nothing is at {path}"}}, status=404)


@asynccontextmanager
async def media_server():
    """Yields its `url`, the `requests` that it got, and a list of `replies` to give before the usual ones."""
    server = SimpleNamespace(requests=[], replies=[])

    async def handle(request):
        if request.content_type == "multipart/form-data":
            body = dict(await request.post())
            body["file"] = (body["file"].filename, body["file"].file.read())
        else:
            body = await request.json()
        server.requests.append(SimpleNamespace(path=request.path, headers=request.headers, body=body))
        return server.replies.pop(0) if server.replies else _answer(request.path, body)

    async with RawTestServer(handle) as listening:
        server.url = f"http://127.0.0.1:{listening.port}/v1"
        yield server
