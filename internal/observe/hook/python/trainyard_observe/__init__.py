"""Observe a training process without changing it.

This runs in every Python that starts, so it loads only the two modules below. The rest come
with a framework, or after two seconds. None imports anything that a user's file could shadow:
only what is built into Python, has a private name, or has been loaded by the framework.
"""

from . import imports, ticker

imports.watch(
    {
        "torch.autograd": "torch_steps.follow_backward",
        "torch.distributed.distributed_c10d": "torch_group.follow_group",
        "torch.nn.parallel.distributed": "torch_group.follow_ddp",
        "torch.distributed.fsdp.fully_sharded_data_parallel": "torch_group.follow_fsdp",
        "torch.utils.data.dataloader": "torch_data.follow_loaders",
        "torch.optim.optimizer": "torch_steps.follow_optimizers",
        "torch._dynamo.eval_frame": "torch_compile.exempt_hook",
        "tensorflow.python.eager.backprop": "tf_steps.follow_gradients",
        "tensorflow.python.eager.polymorphic_function.polymorphic_function": (
            "tf_steps.follow_functions"
        ),
        "tensorflow.python.distribute.mirrored_strategy": "tf_strategy.follow",
        "tensorflow.python.distribute.collective_all_reduce_strategy": "tf_strategy.follow",
        "tensorflow.python.distribute.parameter_server_strategy_v2": "tf_strategy.follow",
        "tensorflow.python.data.ops.dataset_ops": "tf_data.follow_datasets",
        "tensorflow.python.data.ops.iterator_ops": "tf_data.follow_iterators",
        "tensorflow.python.distribute.input_lib": "tf_data.follow_distributed",
        "tf_keras.src.engine.data_adapter": "tf_data.follow_arrays",
        "keras.src.engine.data_adapter": "tf_data.follow_arrays",
        "keras.engine.data_adapter": "tf_data.follow_arrays",
        "keras.src.trainers.data_adapters.array_data_adapter": "tf_data.follow_arrays",
    }
)
ticker.begin()
