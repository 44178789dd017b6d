# From the examples folder:
#   docker build -f dynamic-workers/Dockerfile -t localhost/spirals-dynamic-workers:dev .
FROM python:3.12-slim
ENV PYTHONUNBUFFERED=1
WORKDIR /app
COPY dynamic-workers/requirements.txt ./
RUN pip install --no-cache-dir -r requirements.txt
COPY points.py dynamic-workers/train.py ./
