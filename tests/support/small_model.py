"""A real model small enough for two cores: SmolLM2-135M-Instruct behind llama.cpp's server.

    with small_model() as url:
        ...  # a Model with `model: openai/smol` and `base_url: {url}`

It tests the protocol and the handling of a model's mistakes, not an agent's judgement: offer it one tool at a time.
"""

import http.client
import json
import shutil
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import platformdirs
import pytest

from tests.support.ports import free_port

MODEL_ID = "openai/smol"
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The model's own chat template drops tools.
TEMPLATE = Path(__file__).with_suffix(".jinja")


@contextmanager
def small_model():
    """Yields the server's base URL. Skips the test if llama-server or the model is not to be had."""
    program = shutil.which("llama-server")
    if program is None:
        pytest.skip("llama-server (from llama.cpp) is not on PATH")
    command = [program, "--model", _weights(), "--alias", "smol", "--jinja", "--chat-template-file", TEMPLATE]
    port = free_port()
    command += ["--host", "127.0.0.1", "--port", str(port), "--offline"]
    command += ["--threads", "1", "--ctx-size", "4096", "--parallel", "1"]

    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            if not _becomes_ready(server, port):
                log.seek(0)
                pytest.fail(f"llama-server did not start:\n{log.read().decode(errors='replace')}")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _becomes_ready(server, port):
    deadline = time.monotonic() + 90
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return True
        time.sleep(0.1)
    return False


def _weights():
    """The model as a GGUF file, converted once for each user."""
    cache = platformdirs.user_cache_path("agentsd-tests", ensure_exists=True)
    path = cache / "smollm2-135m-instruct-q8_0.gguf"
    if not path.exists():
        sources = _download("config.json", "tokenizer.json", "model.safetensors")
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            partial = Path(folder, path.name)
            _convert(*sources, partial)
            partial.replace(path)
    return path


def _download(*names):
    from huggingface_hub import hf_hub_download

    try:
        return [Path(hf_hub_download(REPOSITORY, name)) for name in names]
    except Exception as error:
        pytest.skip(f"{REPOSITORY} cannot be downloaded: {error}")


def _convert(config_path, tokenizer_path, tensors_path, target):
    import gguf

    config = json.loads(config_path.read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _add_architecture(writer, config)
    _add_tokenizer(writer, config, json.loads(tokenizer_path.read_bytes()))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    q8 = gguf.GGMLQuantizationType.Q8_0
    for source_name, tensor in _tensors(tensors_path):
        # llama.cpp interleaves the pairs of the rotary embedding.
        if count := heads.get(source_name.split(".")[-2]):
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
        else:
            writer.add_tensor(name, gguf.quants.quantize(tensor, q8), raw_dtype=q8)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_architecture(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer, config, tokenizer):
    from gguf import TokenType

    ids = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([TokenType.CONTROL if n in special else TokenType.NORMAL for n in range(len(ids))])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(path):
    """Each tensor of a safetensors file, widened from bfloat16, which NumPy lacks, to float32."""
    import numpy as np

    raw = np.memmap(path, np.uint8, "r")
    data_start = 8 + int.from_bytes(raw[:8], "little")
    header = json.loads(bytes(raw[8:data_start]))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        assert entry["dtype"] == "BF16"
        start, end = (data_start + offset for offset in entry["data_offsets"])
        yield name, (np.array(raw[start:end]).view("<u2").astype("<u4") << 16).view("<f4").reshape(entry["shape"])
