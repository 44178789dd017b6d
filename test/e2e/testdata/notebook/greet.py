"""Compiles a pipeline to upload. Arguments: IMAGE FILE."""

import sys

from kfp import compiler, dsl

image, path = sys.argv[1:]


@dsl.component(base_image=image, install_kfp_package=False)
def greet(name: str) -> str:
    print("hello,", name)
    return name.upper()


# It has no outputs and so no agent, and on the cluster its image does not run as root.
@dsl.component(base_image=image, install_kfp_package=False)
def shout(name: str):
    print("loudly,", name)


@dsl.pipeline(name="greeting")
def greeting(name: str = "nobody"):
    shout(name=greet(name=name).output)


compiler.Compiler().compile(greeting, path)
