"""The baselines: each base's iteration as one would first write it, with `nn.Linear`, autograd and stock Adam.

They follow the preset `paper-cub`. Like the engine, they keep their rows on the device and read no loss back.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from zslengine.methods.bases.cada_vae import gaussian_distance
from zslengine.methods.bases.tf_vaegan import weighted_l1
from zslengine.methods.gan.wgan import penalty_factor
from zslengine.methods.neural.parts import divergence_from_prior

_LEAKY, _RELU = nn.LeakyReLU(0.2), nn.ReLU()


class Plain:
    def __init__(self, settings: Any, rows: Tensor, labels: Tensor, prototypes: Tensor) -> None:
        self._settings, self._rows, self._labels, self._prototypes = settings, rows, labels, prototypes
        self._build(rows.shape[1], prototypes.shape[1], settings.hidden)

    def iterate(self, epoch: float) -> None:
        raise NotImplementedError

    def _build(self, width: int, prototype_width: int, hidden: int) -> None:
        raise NotImplementedError

    def _layers(self, *widths: int, between: nn.Module = _LEAKY, last: nn.Module | None = None) -> nn.Sequential:
        layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair, device=self._rows.device), between)]
        return nn.Sequential(*layers[:-1], last or nn.Identity())

    def _batch(self) -> tuple[Tensor, Tensor, Tensor]:
        picks = torch.randint(len(self._rows), (self._settings.batch_size,), device=self._rows.device)
        labels = self._labels[picks]
        return self._rows[picks], self._prototypes[labels], labels


class PlainDem(Plain):
    def _build(self, width: int, prototype_width: int, hidden: int) -> None:
        settings, self._network = (
            self._settings,
            self._layers(prototype_width, hidden, width, between=_RELU, last=_RELU),
        )
        self._adam = torch.optim.Adam(
            self._network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
        )

    def iterate(self, epoch: float) -> None:
        real, prototypes, _ = self._batch()
        _descend(functional.mse_loss(self._network(prototypes), real), self._adam)


class _PlainGan(Plain):
    _activation: nn.Module

    def _build(self, width: int, prototype_width: int, hidden: int) -> None:
        self._generator = self._layers(2 * prototype_width, hidden, width, last=self._activation)
        self._critic = self._layers(width + prototype_width, hidden, 1)
        self._generator_adam, self._critic_adam = (
            _adam(network.parameters(), self._settings.learning_rate) for network in (self._generator, self._critic)
        )
        self._penalty_weight = self._settings.penalty_weight

    def iterate(self, epoch: float) -> None:
        self._critic.requires_grad_(True)
        penalties = []
        for _ in range(self._settings.critic_steps):
            real, prototypes, labels = self._batch()
            penalties.append(self._train_critic(real, prototypes))
        if self._settings.adaptive_penalty:
            self._penalty_weight *= penalty_factor(torch.stack(penalties).mean())
        self._critic.requires_grad_(False)
        self._train_generator(real, prototypes, labels)

    def _train_critic(self, real: Tensor, prototypes: Tensor) -> Tensor:
        with torch.no_grad():
            fake = self._fakes(real, prototypes)
        between = torch.lerp(fake, real, torch.rand_like(real[:, :1])).requires_grad_()
        (slope,) = torch.autograd.grad(self._score(between, prototypes).sum(), between, create_graph=True)
        penalty = (slope.norm(dim=1) - 1).square().mean()
        distance = self._score(real, prototypes).mean() - self._score(fake, prototypes).mean()
        _descend(self._penalty_weight * penalty - distance, self._critic_adam)
        return penalty.detach()

    def _train_generator(self, real: Tensor, prototypes: Tensor, labels: Tensor) -> None:
        raise NotImplementedError

    def _fakes(self, real: Tensor, prototypes: Tensor) -> Tensor:
        return self._generate(torch.randn_like(prototypes), prototypes)

    def _generate(self, noise: Tensor, prototypes: Tensor) -> Tensor:
        return self._generator(torch.cat([noise, prototypes], dim=1))

    def _score(self, rows: Tensor, prototypes: Tensor) -> Tensor:
        return self._critic(torch.cat([rows, prototypes], dim=1))


class PlainFClswgan(_PlainGan):
    _activation = _RELU

    def _build(self, width: int, prototype_width: int, hidden: int) -> None:
        super()._build(width, prototype_width, hidden)
        self._classifier = self._layers(width, len(self._prototypes)).requires_grad_(False)

    def _train_generator(self, real: Tensor, prototypes: Tensor, labels: Tensor) -> None:
        fake = self._fakes(real, prototypes)
        mistakes = self._settings.classification_weight * functional.cross_entropy(self._classifier(fake), labels)
        _descend(mistakes - self._score(fake, prototypes).mean(), self._generator_adam)


class PlainFVaegan(_PlainGan):
    _activation = nn.Sigmoid()

    def _build(self, width: int, prototype_width: int, hidden: int) -> None:
        super()._build(width, prototype_width, hidden)
        self._inference = self._layers(width + prototype_width, hidden, 2 * prototype_width, 2 * prototype_width)
        self._adams = [self._generator_adam, _adam(self._inference.parameters(), self._settings.learning_rate, 0.9)]

    def _fakes(self, real: Tensor, prototypes: Tensor) -> Tensor:
        return self._generate(_sample(*self._posterior(real, prototypes)), prototypes)

    def _train_generator(self, real: Tensor, prototypes: Tensor, labels: Tensor) -> None:
        posterior = self._posterior(real, prototypes)
        fake = self._generate(_sample(*posterior), prototypes)
        error = functional.binary_cross_entropy(fake, real.clamp(0, 1), reduction="sum") / len(real)
        loss = self._settings.vae_weight * (error + divergence_from_prior(*posterior))
        _descend(loss + self._loss_of_fakes(fake, prototypes), *self._adams)

    def _loss_of_fakes(self, fake: Tensor, prototypes: Tensor) -> Tensor:
        return -self._settings.critic_weight * self._score(fake, prototypes).mean()

    def _posterior(self, real: Tensor, prototypes: Tensor) -> tuple[Tensor, Tensor]:
        return self._inference(torch.cat([real, prototypes], dim=1)).chunk(2, dim=1)


class PlainTfVaegan(PlainFVaegan):
    def _build(self, width: int, prototype_width: int, hidden: int) -> None:
        super()._build(width, prototype_width, hidden)
        self._decoder = self._layers(width, hidden, prototype_width)
        self._feedback = self._layers(hidden, hidden, hidden, last=_LEAKY)
        self._decoder_adam = _adam(self._decoder.parameters(), self._settings.decoder_rate)
        self._adams += [_adam(self._feedback.parameters(), self._settings.feedback_rate), self._decoder_adam]

    def iterate(self, epoch: float) -> None:
        self._feeds_back = epoch % 1 >= 0.5
        super().iterate(epoch)

    def _train_critic(self, real: Tensor, prototypes: Tensor) -> Tensor:
        _descend(self._decoding_error(real, prototypes), self._decoder_adam)
        return super()._train_critic(real, prototypes)

    def _loss_of_fakes(self, fake: Tensor, prototypes: Tensor) -> Tensor:
        return super()._loss_of_fakes(fake, prototypes) + self._decoding_error(fake, prototypes)

    def _generate(self, noise: Tensor, prototypes: Tensor) -> Tensor:
        hidden, output = self._generator[:2](torch.cat([noise, prototypes], dim=1)), self._generator[2:]
        if self._feeds_back:
            with torch.no_grad():
                read = self._decoder[:2](output(hidden))
            hidden = hidden + self._settings.feedback_weight * self._feedback(read)
        return output(hidden)

    def _decoding_error(self, rows: Tensor, prototypes: Tensor) -> Tensor:
        return self._settings.decoder_weight * weighted_l1(functional.normalize(self._decoder(rows)) - prototypes)


class PlainCadaVae(Plain):
    """Its losses have their final weights from the start, which costs the same."""

    def _build(self, width: int, prototype_width: int, hidden: int) -> None:
        settings, latent = self._settings, self._settings.latent
        shapes = [
            (width, hidden, 2 * latent),
            (prototype_width, settings.prototype_hidden, 2 * latent),
            (latent, settings.decoder_hidden, width),
            (latent, settings.prototype_decoder_hidden, prototype_width),
        ]
        networks = [self._layers(*widths, between=_RELU) for widths in shapes]
        self._encoders, self._decoders = networks[:2], networks[2:]
        self._adam = torch.optim.Adam(nn.ModuleList(networks).parameters(), settings.learning_rate, amsgrad=True)

    def iterate(self, epoch: float) -> None:
        settings, inputs = self._settings, self._batch()[:2]
        codes = [encoder(values).chunk(2, dim=1) for encoder, values in zip(self._encoders, inputs, strict=True)]
        loss = settings.alignment_weight * gaussian_distance(*codes[0], *codes[1])
        for source, code in enumerate(codes):
            latents, loss = _sample(*code), loss + settings.divergence_weight * divergence_from_prior(*code)
            for target, decoder in enumerate(self._decoders):
                error = functional.l1_loss(decoder(latents), inputs[target], reduction="sum") / len(latents)
                loss = loss + (1.0 if source == target else settings.cross_weight) * error
        _descend(loss, self._adam)


def _sample(mean: Tensor, log_variance: Tensor) -> Tensor:
    return mean + (log_variance / 2).exp() * torch.randn_like(mean)


def _adam(parameters: Iterable[Tensor], rate: float, momentum: float = 0.5) -> torch.optim.Optimizer:
    return torch.optim.Adam(parameters, rate, (momentum, 0.999))


def _descend(loss: Tensor, *optimizers: torch.optim.Optimizer) -> None:
    for optimizer in optimizers:
        optimizer.zero_grad()
    loss.backward()
    for optimizer in optimizers:
        optimizer.step()
