# From the examples folder:
#   docker build -f lightning/Dockerfile -t localhost/fashion-mnist-lightning:dev .
FROM python:3.12-slim
RUN pip install --no-cache-dir lightning numpy
ENV FASHION_MNIST_DIR=/data PYTHONUNBUFFERED=1
WORKDIR /app
COPY fashion_mnist.py ./
RUN python3 fashion_mnist.py
COPY lightning/train.py ./
