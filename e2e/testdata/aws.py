"""An ordinary user of boto3: aws.py ACTION..."""

import gzip
import json
import sys

import boto3

KEY = {"TableName": "orders", "Key": {"id": {"S": "1041"}}}
CHAT = {"modelId": "acme.model-v1:0", "messages": [{"role": "user", "content": [{"text": "hello"}]}]}

aws = boto3.Session(region_name="eu-west-1")


def get_item():
    return aws.client("dynamodb").get_item(**KEY)["Item"]


def delete_item():
    return aws.client("dynamodb").delete_item(**KEY)["ResponseMetadata"]["HTTPStatusCode"]


def describe(obj):
    return obj["ContentLength"], obj["Metadata"], obj["ETag"], obj["LastModified"].isoformat()


def get_object():
    obj = aws.client("s3").get_object(Bucket="shop", Key="note.txt")
    return describe(obj), obj["Body"].read()


def head_object():
    return describe(aws.client("s3").head_object(Bucket="shop", Key="note.txt"))


def get_gzip():
    obj = aws.client("s3").get_object(Bucket="shop", Key="log.gz")
    return describe(obj), obj["ContentEncoding"], gzip.decompress(obj["Body"].read())


def put_object():
    return aws.client("s3").put_object(Bucket="shop", Key="new.txt", Body=b"a new note", Metadata={"owner": "ada"})["ETag"]


def assume_role():
    role = aws.client("sts").assume_role(RoleArn="arn:aws:iam::123456789012:role/auditor", RoleSessionName="audit")
    keys = role["Credentials"]
    s3 = aws.client(
        "s3",
        aws_access_key_id=keys["AccessKeyId"],
        aws_secret_access_key=keys["SecretAccessKey"],
        aws_session_token=keys["SessionToken"],
    )
    return keys["Expiration"].isoformat(), s3.get_object(Bucket="shop", Key="audit.txt")["Body"].read()


def denied():
    """Asks for what assume_role does, without the role."""
    s3 = aws.client("s3")
    try:
        return s3.get_object(Bucket="shop", Key="audit.txt")["Body"].read()
    except s3.exceptions.ClientError as error:
        return error.response["Error"]["Code"]


def invoke():
    reply = aws.client("lambda").invoke(FunctionName="refund", Payload=b'{"order":1041}')
    return reply.get("FunctionError"), reply["ExecutedVersion"], json.load(reply["Payload"])


def converse():
    return aws.client("bedrock-runtime").converse(**CHAT)["output"]["message"]["content"][0]["text"]


def converse_stream():
    events = aws.client("bedrock-runtime").converse_stream(**CHAT)["stream"]
    return "".join(event["contentBlockDelta"]["delta"]["text"] for event in events if "contentBlockDelta" in event)


for action in sys.argv[1:]:
    print(f"{action}: {globals()[action]()}")
