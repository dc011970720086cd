"""CUMDA as a lesson: two students, each taught by the other's average, on the source and a few targets.

Training goes in rounds. For a round, the source and the next few targets each have a *seat*: a set of norms,
a share of the classifier, and labels. So a step costs the same however many targets are waiting their turn.
"""

from collections.abc import Mapping
from copy import deepcopy
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from herdmark.adapt.batches import MAX_CLASSES, Batches, Labels, labelled
from herdmark.adapt.domain import NONE, Domain, shown
from herdmark.adapt.loss import class_loss, triplet_loss
from herdmark.adapt.norms import ManyNorms, estimated, norms_of, set_norms
from herdmark.coat.network import COMMON, FlatNetwork
from herdmark.training.adaptation.joint import Joint
from herdmark.training.adaptation.pictures import embedded, samples, varied
from herdmark.training.adaptation.pseudo_labels import Clusterer, without_tracks
from herdmark.training.adaptation.recipe import AdaptRecipe
from herdmark.training.lesson import Lesson, quickly
from herdmark.vision.backbone import as_batch
from herdmark.weights import default_weights
from herdmark.weights.networks import network_of, pack

SOURCE = 0  # its seat
MIXED = 16  # domains at most, for the statistics of norms that all share


class Pupil(ManyNorms):
    def __init__(self, network: FlatNetwork, seats: int, domain_norms: bool) -> None:
        super().__init__(network, seats if domain_norms else 1)
        self.centres = nn.Parameter(torch.ones(seats, MAX_CLASSES, network.features))

    def set_of(self, seat: int) -> nn.Module:
        return self.sets[seat % len(self.sets)]

    def see(self, batches: dict[int, Tensor]) -> list[Tensor]:
        """The network's three outputs and the cosine with each class, for the seats' batches in turn."""
        together = {SOURCE: torch.cat(list(batches.values()))} if len(self.sets) == 1 else batches
        with quickly(self):
            outputs = [self(batch, seat) for seat, batch in together.items()]
        vectors, common, blank = (torch.cat(parts).float() for parts in zip(*outputs, strict=True))
        return [vectors, common, blank, vectors @ functional.normalize(self.centres.flatten(0, 1)).T]


class AdaptLesson(Lesson):
    recipe: AdaptRecipe
    labels: Tensor  # seats × the three of Labels × crops
    waiting: Tensor  # each target's norms as it left its seat; NaN until it has had one

    def __init__(
        self,
        recipe: AdaptRecipe,
        start: Joint,
        source: Domain,
        targets: Mapping[str, Domain],
        validation: Domain | None = None,
        joining: bool = False,
    ) -> None:
        """With no `validation` nothing is clustered, and one network learns from the labels alone.

        Targets that are `joining` train their own norms and nothing else, so no other domain can be harmed.
        """
        seats = 1 + min(recipe.targets_at_once, len(targets))
        pupil = Pupil(start.network(), seats, recipe.domain_norms)
        if joining:
            pupil.network.requires_grad_(False)
        self._students = [pupil] if validation is None else [pupil, deepcopy(pupil)]
        self._teachers = [] if validation is None else [deepcopy(pupil).requires_grad_(False) for _ in "12"]
        super().__init__(recipe, nn.ModuleList(self._students + self._teachers))
        self._start, self._source, self._validation, self._joining = start, source, validation, joining
        self._targets, self._names, self._seats, self._round = targets, sorted(targets), seats, 0
        self._guided = not joining and (recipe.source_guided or validation is None)
        self._target = lru_cache(seats)(lambda n: self._as_allowed(targets[self._names[n]]))
        self._batches = lru_cache(1)(self._batches_of)
        has_plainness = start.card.calibration and start.card.calibration.too_plain < 1
        self._judges = [network_of(default_weights("coat"))] if has_plainness else []
        most = max(len(source), recipe.pictures_per_farm)
        self.register_buffer("labels", torch.full((seats, 3, most), NONE, dtype=torch.int32))
        self.register_buffer("waiting", torch.full((len(targets), *norms_of(pupil.sets[0]).shape), torch.nan))

    @property
    def _kept(self) -> Pupil:
        return (self._teachers or self._students)[0]

    def pauses_before(self, step: int) -> bool:
        self._round, within = divmod(step, self.recipe.round_steps)
        return within == 0

    @torch.no_grad()
    def prepare(self, rng: np.random.Generator) -> None:
        if self.recipe.domain_norms:
            self._change_seats()
        self.labels.fill_(NONE)
        clusterer = self._validation and Clusterer(self.recipe, self._validation, self._plain(SOURCE), rng)
        for seat, domain in self._seated().items():
            vectors = embedded(self._plain(seat), domain.pictures, domain.upright)[..., :-1]
            identities = clusterer.identities(domain, vectors) if clusterer else domain.animals
            labels, centres = labelled(
                identities, vectors, domain.views if self.recipe.like_views else None, rng
            )
            self.labels[seat, :, : len(domain)] = torch.from_numpy(np.stack(labels))
            for pupil in self._students + self._teachers:
                pupil.centres[seat, : len(centres)] = functional.normalize(torch.from_numpy(centres))

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        """The sum over the domains (equation 2), and over the students."""
        seated, paper = self._batches(self._round), self.recipe.network == "paper"
        if not seated:
            return 0 * self._students[0].centres.sum()
        owners = np.full((self._seats, MAX_CLASSES), NONE)
        pictures, classes = {}, []
        for seat, batches in seated.items():
            rows = np.concatenate([batches.draw(rng) for _ in range(batch)])
            turns = 2 * batches.labels.turned[rows]
            pictures[seat] = list(map(np.rot90, batches.domain.pictures[rows], turns))
            classes.append(seat * MAX_CLASSES + batches.labels.classes[rows])
            owners[seat] = np.where(batches.owners == NONE, NONE, seat * MAX_CLASSES + batches.owners)
        seen = [
            {
                seat: as_batch([shown(varied(picture, paper, rng)) for picture in some], self)
                for seat, some in pictures.items()
            }
            for _ in self._students
        ]
        to_device = self.labels.long().new_tensor
        return self._loss_on(seen, to_device(np.concatenate(classes)), to_device(owners.ravel()))

    @torch.no_grad()
    def stepped(self, step: int) -> None:
        share = max(1 - self.recipe.momentum, 1 / (step + 1))
        for student, teacher in zip(self._students, self._teachers, strict=False):
            for new, mean in zip(student.state_dict().values(), teacher.state_dict().values(), strict=True):
                if mean.is_floating_point():
                    mean.lerp_(new, share)

    def result(self) -> Joint:
        """The first teacher, as in the paper. Each domain's statistics are measured again under it."""
        self.pauses_before(self.recipe.steps - 1)
        network, norms = self._plain(SOURCE), dict(self._start.norms)
        if not self.recipe.domain_norms:
            domains = [self._source] * self._guided + [self._targets[name] for name in self._names[:MIXED]]
            set_norms(network, estimated(network, samples(network, domains)))
            return Joint(pack(network, self._start.card))
        self._leave_seats(self._round)
        for name, waiting in zip(self._names, self.waiting, strict=True):
            own = self._kept.plain(waiting)
            norms[name] = estimated(own, samples(own, [self._targets[name]])).cpu()
        if self._joining:
            return Joint(self._start.weights, norms)
        set_norms(network, estimated(network, samples(network, [self._source])))
        return Joint(pack(network, self._start.card), norms)

    def _loss_on(self, seen: list[dict[int, Tensor]], classes: Tensor, owners: Tensor) -> Tensor:
        identities, recipe = owners[classes], self.recipe
        own_class = functional.one_hot(classes, len(owners)).bool()
        possible = own_class | ((owners != NONE) & (owners != identities[:, None]))
        with torch.no_grad():
            taught = [teacher.eval().see(own) for teacher, own in zip(self._teachers, seen, strict=False)]
        sizes, losses = list(map(len, seen[0].values())), []
        for student, batches, other in zip(self._students, seen, taught[::-1] or [[]], strict=True):
            vectors, common, blank, cosines = student.see(batches)
            for rows in torch.arange(len(classes), device=classes.device).split(sizes):
                beliefs, likenesses = (other[3][rows], other[0][rows]) if other else (None, None)
                losses += [
                    class_loss(cosines[rows], classes[rows], possible[rows], beliefs, recipe.soft_classes),
                    triplet_loss(vectors[rows], identities[rows], likenesses, recipe.soft_triplets),
                ]
            if self._judges and student is self._students[0]:
                losses.append(len(sizes) * self._plainness_loss(batches, common, blank))
        return torch.stack(losses).sum()

    def _plainness_loss(self, batches: dict[int, Tensor], common: Tensor, blank: Tensor) -> Tensor:
        """No cluster says what a plain coat is, so it goes on judging that as the default network does."""
        with torch.no_grad(), quickly(self):
            _, usual, blank_before = self._judges[0](torch.cat(list(batches.values())))
        blank_loss = functional.binary_cross_entropy_with_logits(blank, blank_before.float().sigmoid())
        return blank_loss + functional.mse_loss(common, usual.float()) / COMMON**2

    def _change_seats(self) -> None:
        numbers = self._in_round(self._round)
        if self._round == 0:
            self._sit(SOURCE, self._source, norms_of(self._kept.set_of(SOURCE)))
        elif numbers == self._in_round(self._round - 1):
            return
        else:
            self._leave_seats(self._round - 1)
        for seat, number in enumerate(numbers, 1):
            domain, norms = self._target(number), self.waiting[number]
            if norms.isnan().any():
                norms = norms_of(self._start.network_for(self._names[number], domain))
            self._sit(seat, domain, norms)

    def _sit(self, seat: int, domain: Domain, norms: Tensor) -> None:
        network = self._kept.plain(norms)
        norms = estimated(network, samples(network, [domain]))
        for pupil in self._students + self._teachers:
            set_norms(pupil.set_of(seat), norms)

    def _leave_seats(self, round_: int) -> None:
        for seat, number in enumerate(self._in_round(round_), 1):
            self.waiting[number] = norms_of(self._kept.set_of(seat))

    def _in_round(self, round_: int) -> list[int]:
        at_once = self._seats - 1
        return [(round_ * at_once + n) % len(self._names) for n in range(at_once)]

    def _seated(self) -> dict[int, Domain]:
        targets = dict(enumerate(map(self._target, self._in_round(self._round)), 1))
        return {SOURCE: self._source} | targets if self._guided else targets

    def _batches_of(self, _round: int) -> dict[int, Batches]:
        """A domain in which no two animals were found sits the round out."""
        labels, like_views = self.labels.cpu().numpy(), self.recipe.like_views
        batches = {
            seat: Batches(domain, Labels(*labels[seat, :, : len(domain)].copy()), like_views)
            for seat, domain in self._seated().items()
        }
        return {seat: some for seat, some in batches.items() if len(some.herd) >= 2}

    def _as_allowed(self, target: Domain) -> Domain:
        if self._validation is None:
            target = target.part(target.animals != NONE)
        return target if self.recipe.tracks else without_tracks(target)

    def _plain(self, seat: int) -> FlatNetwork:
        return self._kept.plain(norms_of(self._kept.set_of(seat)))
