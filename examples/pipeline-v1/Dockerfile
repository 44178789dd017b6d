# From the examples folder:
#   docker build -f pipeline-v1/Dockerfile -t localhost/fashion-mnist-pipeline:dev .
FROM python:3.12-slim
RUN pip install --no-cache-dir lightning numpy
ENV FASHION_MNIST_DIR=/data PYTHONUNBUFFERED=1
WORKDIR /app
COPY fashion_mnist.py ./
RUN python3 fashion_mnist.py
COPY pipeline-v1/prepare.py pipeline-v1/train.py ./
