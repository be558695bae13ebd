FROM python:3.14-slim
COPY . /src
RUN pip install --no-cache-dir /src && rm -rf /src \
    && useradd --create-home wearline && mkdir /out && chown wearline /out
USER wearline
WORKDIR /home/wearline
RUN wearline generate demo --seed 1 --to fleet
ENTRYPOINT ["wearline"]
