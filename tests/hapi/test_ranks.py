import json

import numpy as np

PROGRAM = """
    import json, sys
    import numpy as np
    import oarlock as paddle
    from oarlock import distributed, io, nn

    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    points = paddle.to_tensor(np.random.default_rng(0).standard_normal((23, 3)), "float32")
    data = io.TensorDataset([points, points.argmax(1)])
    training, held_out = io.Subset(data, range(16)), io.Subset(data, range(16, 23))

    paddle.seed(rank)
    model = paddle.Model(nn.Linear(3, 3))
    optimizer = paddle.optimizer.Momentum(0.1, parameters=model.parameters())
    model.prepare(optimizer, nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    options = {"batch_size": 4 // ranks, "num_workers": ranks // 2}
    stop = paddle.callbacks.EarlyStopping(patience=1, min_delta=10)
    plan = {"epochs": 9, "accumulate_grad_batches": 3, "save_dir": f"on-{ranks}"}
    model.fit(training, held_out, callbacks=stop, **plan, **options)
    judged = model.evaluate(held_out, verbose=0, **options)
    (predicted,) = model.predict(held_out, stack_outputs=True, verbose=0, **options)
    with open(f"{rank}-of-{ranks}.json", "w") as file:
        json.dump([*judged["loss"], judged["acc"], *predicted.ravel().tolist()], file)
"""


def test_two_ranks_with_workers_equal_one_process(write, python, tmp_path):
    script = write("train.py", PROGRAM)
    python(script)
    output = python("-m", "oarlock", "launch", "-n", 2, script).stdout
    alone, *ranks = (
        json.loads((tmp_path / f"{name}.json").read_text())
        for name in ("0-of-1", "0-of-2", "1-of-2")
    )
    assert ranks[0] == ranks[1]
    np.testing.assert_allclose(ranks[0], alone, rtol=1e-4, atol=1e-6)
    assert output.count("Epoch ") == 2
    assert (tmp_path / "on-2/best_model.pdparams").exists()
