# From the examples folder:
#   docker build -f jax/Dockerfile -t localhost/spirals-jax:dev .
FROM python:3.12-slim
ENV PYTHONUNBUFFERED=1
WORKDIR /app
COPY jax/requirements.txt ./
RUN pip install --no-cache-dir -r requirements.txt
COPY points.py jax/train.py ./
