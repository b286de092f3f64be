"""Export a model into deploy/, and run it in a predictor and in ONNX Runtime.

pip install onnx onnxruntime
oarlock run examples/deploy.py
"""

import numpy as np
import onnxruntime
import paddle
from paddle import inference, nn
from paddle.static import InputSpec

model = nn.Sequential(
    nn.Conv2D(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(8, 4)
)
model.eval()

# None leaves a size open, so one file serves every batch and picture size.
spec = [InputSpec([None, 3, None, None], "float32", name="image")]
paddle.jit.save(model, "deploy/model", spec)
paddle.onnx.export(model, "deploy/model", spec, opset_version=17)

image = np.random.default_rng(0).random((2, 3, 20, 31), "float32")
expected = model(paddle.to_tensor(image)).numpy()

# From here on, the model's Python code is not needed.
predictor = inference.create_predictor(inference.Config("deploy", "model"))
predictor.get_input_handle("image").copy_from_cpu(image)
predictor.run()
logits = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
print(f"the predictor differs by {np.abs(logits - expected).max():.8f}")

(logits,) = onnxruntime.InferenceSession("deploy/model.onnx").run(None, {"image": image})
print(f"ONNX Runtime differs by {np.abs(logits - expected).max():.8f}")
