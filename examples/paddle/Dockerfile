# From the examples folder:
#   docker build -f paddle/Dockerfile -t localhost/spirals-paddle:dev .
# The slim image lacks libgomp.
FROM python:3.12
ENV PYTHONUNBUFFERED=1
WORKDIR /app
COPY paddle/requirements.txt ./
RUN pip install --no-cache-dir -r requirements.txt
COPY points.py paddle/train.py ./
