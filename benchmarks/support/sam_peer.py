"""SAM 2.1 tiny in PyTorch and transformers, in a child process with an interpreter of its own.

The child runs this file as a script, so the file imports nothing from the project.
"""

import pickle
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

INPUT_SIDE = 1024

TimedCall = tuple[Any, float, float]
"""A result, and the wall and CPU seconds that it took."""


class SamPeer:
    """Calls the methods of `_TorchSam` in a child process.

    Args:
        interpreter: A Python that has torch and transformers.
        weights_path: The published `model.safetensors`.
        video: Call the methods of `_TorchSamVideo` instead.
    """

    def __init__(self, interpreter: Path, weights_path: Path, *, video: bool = False) -> None:
        command = [interpreter, "-P", __file__, weights_path, "video" if video else "image"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self) -> "SamPeer":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def call_method(self, name: str, *arguments: Any) -> TimedCall:
        """Return a method's result, and its wall and CPU time in seconds.

        Args:
            name: A method of `_TorchSam`.
            *arguments: Its arguments.
        """
        pickle.dump((name, arguments), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


class _TorchSam:
    def __init__(self, weights_path: str) -> None:
        import torch
        from safetensors.torch import load_file
        from transformers import Sam2Config, Sam2Model

        torch.set_grad_enabled(False)
        self._torch = torch
        self._model = Sam2Model._from_config(Sam2Config()).eval()  # The defaults are those of the tiny model.
        missing_keys = self._model.load_state_dict(load_file(weights_path), strict=False).missing_keys
        assert not missing_keys, missing_keys

    def encode_image(self, image, input_shape=(INPUT_SIDE, INPUT_SIDE)):
        torch, model = self._torch, self._model
        self._shape = image.shape[:2]
        self.clear_clicks()
        sizes = [(input_shape[0] // stride, input_shape[1] // stride) for stride in (4, 8, 16)]
        model.backbone_feature_sizes = sizes
        model.prompt_encoder.mask_input_size, model.prompt_encoder.image_embedding_size = sizes[0], sizes[2]
        self._embeddings = model.get_image_embeddings(_preprocess_image(torch, image, input_shape))

    def decode_masks(self, points, labels, mask_logits, multimask_output):
        """Points are fractions of the image size. Return the logits, IoU scores and object score."""
        torch = self._torch
        output = self._model(
            image_embeddings=self._embeddings,
            input_points=torch.tensor(np.array(points) * INPUT_SIDE - 0.5).float()[None, None],
            input_labels=torch.tensor(labels)[None, None],
            input_masks=None if mask_logits is None else torch.tensor(mask_logits)[None, None],
            multimask_output=multimask_output,
        )
        scores = output.iou_scores[0, 0].numpy()
        return output.pred_masks[0, 0].numpy(), scores, output.object_score_logits.item()

    def clear_clicks(self):
        self._points, self._labels, self._logits = [], [], None

    def apply_click(self, x, y, positive):
        """Follow SAM's own protocol: the best of three masks, then all points and the previous logits."""
        self._points.append(((x + 0.5) / self._shape[1], (y + 0.5) / self._shape[0]))
        self._labels.append(int(positive))
        logits, scores, _ = self.decode_masks(self._points, self._labels, self._logits, self._logits is None)
        self._logits = logits[scores.argmax()]
        planes = self._torch.tensor(self._logits)[None, None]
        return (self._torch.nn.functional.interpolate(planes, self._shape, mode="bilinear")[0, 0] > 0).numpy()


class _TorchSamVideo:
    """`Sam2VideoModel`, tracking one object."""

    def __init__(self, weights_path: str) -> None:
        import torch
        from safetensors.torch import load_file
        from transformers import Sam2VideoConfig, Sam2VideoModel

        torch.set_grad_enabled(False)
        self._torch = torch
        self._model = Sam2VideoModel._from_config(Sam2VideoConfig()).eval()
        self._model.load_state_dict(load_file(weights_path))

    def start_track(self, image, mask, input_shape=(INPUT_SIDE, INPUT_SIDE)):
        """Prompt frame 0 with a mask. Return its object pointer."""
        from transformers import Sam2VideoInferenceSession

        torch, model = self._torch, self._model
        self._input_shape = input_shape
        sizes = [(input_shape[0] // stride, input_shape[1] // stride) for stride in (4, 8, 16)]
        model.image_size, model.backbone_feature_sizes = input_shape[0], sizes
        model.prompt_encoder.mask_input_size, model.prompt_encoder.image_embedding_size = sizes[0], sizes[2]
        model.config.memory_attention_rope_feat_sizes = list(sizes[2])
        model.memory_attention.position_ids = model.memory_attention.precompute_positions(model.config)
        self._session = session = Sam2VideoInferenceSession(dtype=torch.float32)
        session.add_mask_inputs(session.obj_id_to_idx(1), 0, torch.tensor(mask).float()[None, None])
        session.obj_with_new_inputs = [1]
        model(session, 0, _preprocess_image(torch, image, input_shape))
        self._outputs = session.output_dict_per_obj[0]
        return self._outputs["cond_frame_outputs"][0]["object_pointer"].numpy().ravel()

    def repeat_prompt(self, frame_count):
        """Copy the prompt's memory to frames 1 to `frame_count`, so that the next frame has a full memory."""
        for index in range(1, frame_count + 1):
            self._outputs["non_cond_frame_outputs"][index] = self._outputs["cond_frame_outputs"][0]

    def track_frame(self, index, image):
        """Return a frame's mask logits, object score and object pointer."""
        output = self._model(self._session, index, _preprocess_image(self._torch, image, self._input_shape))
        pointer = self._outputs["non_cond_frame_outputs"][index]["object_pointer"].numpy().ravel()
        return output.pred_masks[0, 0].numpy(), output.object_score_logits.item(), pointer

    def replace_memory(self, index, mask):
        """Encode the latest frame with a binary mask, without the rounding to bfloat16. Return the memory."""
        features = self._model._prepare_vision_features(self._session, index, 1)[0][-1]
        planes = features.permute(1, 2, 0).view(1, -1, *self._model.backbone_feature_sizes[-1])
        memory = self._model.memory_encoder(planes, self._torch.tensor(mask).float()[None, None] * 20 - 10)[0]
        outputs = self._outputs["non_cond_frame_outputs" if index else "cond_frame_outputs"][index]
        outputs["maskmem_features"] = memory.flatten(2).permute(2, 0, 1)
        return memory[0].permute(1, 2, 0).numpy()


def _preprocess_image(torch, image, input_shape):
    pixels = torch.tensor(image).permute(2, 0, 1)[None]
    pixels = torch.nn.functional.interpolate(pixels, input_shape, mode="bilinear", antialias=True) / 255
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (pixels - mean) / deviation


def _serve_requests(weights_path: str, kind: str) -> None:
    output, sys.stdout = sys.stdout.buffer, sys.stderr
    model = (_TorchSamVideo if kind == "video" else _TorchSam)(weights_path)
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        result = getattr(model, name)(*arguments)
        pickle.dump((result, time.perf_counter() - wall_start, time.process_time() - cpu_start), output)
        output.flush()


if __name__ == "__main__":
    _serve_requests(*sys.argv[1:])
