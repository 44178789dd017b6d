# From the examples folder:
#   docker build -f mxnet/Dockerfile -t localhost/spirals-mxnet:dev .
# The slim image lacks libgomp.
FROM python:3.10
ENV PYTHONUNBUFFERED=1
WORKDIR /app
COPY mxnet/requirements.txt ./
RUN pip install --no-cache-dir -r requirements.txt
COPY points.py mxnet/train.py ./
