# From the examples folder:
#   docker build -f elastic/Dockerfile -t localhost/spirals-elastic:dev .
FROM python:3.12-slim
ENV PYTHONUNBUFFERED=1
WORKDIR /app
COPY elastic/requirements.txt ./
RUN pip install --no-cache-dir -r requirements.txt
COPY points.py elastic/train.py ./
