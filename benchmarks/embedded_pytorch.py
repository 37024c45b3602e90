"""The baseline that embedded_speed.py starts. It has its own Python, which need not have this project."""

import json
import sys
import time

import torch
from transformers import AutoTokenizer, T5ForConditionalGeneration, logging


def main():
    work = json.load(sys.stdin)
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    torch.set_num_threads(work["threads"])
    ids = AutoTokenizer.from_pretrained(work["model"]).convert_tokens_to_ids
    model = T5ForConditionalGeneration.from_pretrained(work["model"], dtype=torch.float32).eval()

    def weigh(prompt, options):
        output = model(torch.tensor([ids([*prompt, "</s>"])]), decoder_input_ids=torch.tensor([[0]]))
        return output.logits[0, 0, ids(options)].tolist()

    with torch.inference_mode():
        weigh(*work["weigh"][0])  # warm up
        started = time.perf_counter()
        logits = [weigh(*question) for question in work["weigh"]]
        for prompt, most_tokens in work["write"]:
            model.generate(
                torch.tensor([ids([*prompt, "</s>"])]), max_new_tokens=most_tokens, do_sample=False
            )
        json.dump({"seconds": time.perf_counter() - started, "logits": logits}, sys.stdout)


if __name__ == "__main__":
    main()
