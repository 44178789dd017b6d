# From the examples folder:
#   docker build -f tensorflow/Dockerfile -t localhost/fashion-mnist-tensorflow:dev .
FROM python:3.12-slim
RUN pip install --no-cache-dir 'tensorflow==2.19.*' 'tf-keras==2.19.*'
ENV FASHION_MNIST_DIR=/data PYTHONUNBUFFERED=1
WORKDIR /app
COPY fashion_mnist.py ./
RUN python3 fashion_mnist.py
COPY tensorflow/classifier.py tensorflow/parameter_server.py tensorflow/train.py ./
