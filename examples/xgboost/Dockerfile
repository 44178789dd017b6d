# From the examples folder:
#   docker build -f xgboost/Dockerfile -t localhost/spirals-xgboost:dev .
FROM python:3.12-slim
ENV PYTHONUNBUFFERED=1
WORKDIR /app
COPY xgboost/requirements.txt ./
RUN pip install --no-cache-dir -r requirements.txt
COPY points.py xgboost/train.py ./
