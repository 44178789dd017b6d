# From the examples folder:
#   docker build -f pytorch/Dockerfile -t localhost/fashion-mnist-pytorch:dev .
FROM python:3.12-slim
RUN pip install --no-cache-dir numpy torch
ENV FASHION_MNIST_DIR=/data PYTHONUNBUFFERED=1
WORKDIR /app
COPY fashion_mnist.py ./
RUN python3 fashion_mnist.py
COPY pytorch/train.py ./
