/* Reads phoneme ids, and writes a Piper voice's speech as 16-bit samples at 22,050 Hz. From the project's root:

       rushlight build VOICE.onnx --name voice -o build/voice \
           --shape input_lengths=1 --dynamic phonemes=400 --dynamic output:3=441000
       cc examples/speech/speak.c -Ibuild/voice build/voice/libvoice.a -o speak
       echo 1 0 20 0 59 0 24 0 120 0 27 0 100 0 2 | ./speak build/voice/voice.weights | aplay -f S16_LE -r 22050

   The voice's .json file has the id of each phoneme. A second argument scales the noise, which 0 turns off. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "voice.h"

enum { MOST_PHONEMES = 400, MOST_SAMPLES = 441000 };

int main(int argc, char **argv) {
    FILE *file = fopen(argc > 1 ? argv[1] : "voice.weights", "rb");
    void *weights = aligned_alloc(64, voice_WEIGHTS_BYTES), *memory = malloc(voice_MEMORY_BYTES);
    size_t bytes = file && weights ? fread(weights, 1, voice_WEIGHTS_BYTES, file) : 0;
    voice_context context;
    int status = voice_init(&context, weights, bytes, memory, voice_MEMORY_BYTES);

    static int64_t ids[MOST_PHONEMES + 1];
    int64_t count = 0;
    for (int id; count <= MOST_PHONEMES && scanf("%d", &id) == 1;) ids[count++] = id;

    /* The noise of the sound, the length of each phoneme, and the noise of those lengths. */
    float noise = argc > 2 ? strtof(argv[2], NULL) : 1, scales[] = {0.667f * noise, 1, 0.8f * noise};
    static float sound[MOST_SAMPLES];
    size_t samples = 0;
    if (status == voice_OK) status = voice_seed(&context, (uint64_t)time(NULL));
    if (status == voice_OK) status = voice_forward(&context, (size_t)count, ids, &count, scales, sound, &samples);
    if (status != voice_OK) return fprintf(stderr, "Failed with status %d: see voice.h.\n", status), status;

    for (size_t i = 0; i < samples; i++) fwrite(&(int16_t){(int16_t)(sound[i] * 32767)}, 2, 1, stdout);
    return 0;
}
